"""The calls that users of PyTorch Geometric and K3-Node know, for hand-written loops."""

import contextvars
import functools
import inspect
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit import backend, checks
from kgfit.backend import Tensor
from kgfit.data.knowledge import Knowledge
from kgfit.data.loader import KGTripletLoader, stack_ids
from kgfit.models.arguments import construct
from kgfit.models.storing import Storing
from kgfit.randomness import Stream
from kgfit.ranking.ranks import SIDES, Ranking
from kgfit.sampling import corrupt
from kgfit.saving import Record
from kgfit.training import losses

_resetting = contextvars.ContextVar("resetting", default=False)


class Classic(Storing):
    """The part of `KGEModel` that works on three vectors of ids."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.seed_generator = keras.random.SeedGenerator(self.seed % 2**31)
        self._resets = 0

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        init = cls.__init__

        # A loop lists the variables before its first call, so the constructor makes them all.
        @functools.wraps(init)
        def init_and_build(self: Classic, *args: Any, **kwargs: Any) -> None:
            init(self, *args, **kwargs)
            if type(self).__init__ is init_and_build and not self.overrides("encode"):
                self._build_all()

        if {"__init__", "build"} & {*vars(cls)}:
            vars(init_and_build)["__signature__"] = inspect.signature(init)  # For Keras.
            cls.__init__ = init_and_build  # type: ignore[method-assign, assignment]

    def __setattr__(self, name: str, value: Any) -> None:
        # Keras sets `self.loss = None`, which would hide the method.
        if name != "loss" or value is not None:
            super().__setattr__(name, value)

    def loss(self, head_index: Any, rel_type: Any, tail_index: Any) -> Tensor:
        """The model's classic loss, against one `random_sample` for each triplet."""
        true = [ops.reshape(ids, (-1,)) for ids in self._checked(head_index, rel_type, tail_index)]
        if true[0].shape[0] == 0:
            raise ValueError("There are no triplets to take the loss of.")
        false = [ops.cast(ids, "int32") for ids in self.random_sample(*true)]
        head, relation, tail = (ops.concatenate(pair) for pair in zip(true, false, strict=True))
        if self.reciprocal:
            head, tail = ops.concatenate([head, tail]), ops.concatenate([tail, head])
            relation = ops.concatenate([relation, relation + self.num_relations])
        if self.overrides("encode") and not self.overrides("call"):
            table = self.encode(training=True, hidden=self._positions(true))
            scores = self._scores_in(table, head, relation, tail)
        else:
            scores = self.call_unchecked(head, relation, tail, training=True)
        scores = ops.reshape(scores, (1 + self.reciprocal, 2, -1))
        positive, negative = ops.reshape(scores[:, 0], (-1,)), ops.reshape(scores[:, 1], (-1, 1))
        scores = losses.Scores(positive, negative, ops.ones_like(negative, "bool"), self.margin)
        return ops.mean(losses.get(self.classic_loss)(scores))

    def _positions(self, triplets: list[Tensor]) -> Tensor:
        """Where those of the triplets that are training facts stand among them, if any do."""
        if not all(map(backend.is_concrete, triplets)):
            return None
        facts, training = stack_ids(*triplets), self.knowledge.training
        positions = training.numbers(facts[training.contains(facts)])
        return ops.convert_to_tensor(positions, "int32") if len(positions) else None

    def random_sample(
        self, head_index: Any, rel_type: Any, tail_index: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The triplets, each with its head or its tail replaced by another entity."""
        head, relation, tail = self._checked(head_index, rel_type, tail_index)
        # Counted downwards, so as not to repeat the streams of `fit`.
        stream = Stream(self.seed, -1 - ops.cast(self.seed_generator.next()[1], "int32"))
        of_head, others = corrupt(head, tail, self.num_nodes, 1, stream)
        other = others[:, 0]
        return ops.where(of_head, other, head), relation, ops.where(of_head, tail, other)

    def loader(
        self, head_index: Any, rel_type: Any, tail_index: Any, **kwargs: Any
    ) -> KGTripletLoader:
        """A `KGTripletLoader` over the triplets."""
        loader = KGTripletLoader(head_index, rel_type, tail_index, **kwargs)
        self.graph.encode(loader.triplets)
        return loader

    def test(
        self,
        head_index: Any,
        rel_type: Any,
        tail_index: Any,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]:
        """`(mean_rank, mrr, hits_at_k)` of the tails among all entities, unfiltered, from 1."""
        checks.whole("batch_size", batch_size)
        checks.whole("k", k)
        facts = self.graph.encode(stack_ids(head_index, rel_type, tail_index))
        if not len(facts):
            raise ValueError("There are no triplets to test.")
        metrics = Ranking(facts, None, SIDES["tail"]).by(self.scorer(), log).metrics([k])
        return metrics["mean_rank"], metrics["mrr"], metrics[f"hits_at_{k}"]

    def reset_parameters(self) -> None:
        """Draws fresh weights, and forgets the training: its facts, history and optimizer state."""
        if _resetting.get():  # A subclass's constructor may call this.
            return
        self._resets += 1
        arguments = dict(self._arguments.named)
        if arguments.get("seed") is not None:
            arguments["seed"] = int(
                np.random.default_rng([self.seed, self._resets]).integers(2**31)
            )
        token = _resetting.set(True)
        try:
            fresh = construct(type(self), arguments)
        finally:
            _resetting.reset(token)
        if self.built and all(layer.built for layer in self.layers):
            fresh._build_all()
        values = iter(fresh.weights)
        for weight in self.weights:
            weight.assign(next(value for value in values if value.shape == weight.shape))
        self.know(Knowledge(self.graph))
        self.record = Record()
        if self.compiled:
            self._compile_like(self)
