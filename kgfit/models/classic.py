"""The calls that users of PyTorch Geometric and K3-Node know, for hand-written loops."""

import contextvars
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit import backend, checks
from kgfit.backend import Tensor
from kgfit.backend.randomness import Stream
from kgfit.backend.state import ModelState
from kgfit.data.knowledge import Knowledge
from kgfit.data.loader import KGTripletLoader, stack_ids
from kgfit.inference.ranks import SIDES, Ranking
from kgfit.inference.record import Record
from kgfit.models.construction import Arguments
from kgfit.sampling import corrupt
from kgfit.training import losses
from kgfit.training.step import training_mode
from kgfit.training.trainer import Trainer

_resetting = contextvars.ContextVar("resetting", default=False)


def score(
    state: ModelState, head_index: Any, rel_type: Any, tail_index: Any, **kwargs: Any
) -> Tensor:
    """The scores of triplets, by ids that are checked first."""
    ids = _checked(state, head_index, rel_type, tail_index)
    return keras.Model.__call__(state.model, *ids, **kwargs)


def loss(state: ModelState, head_index: Any, rel_type: Any, tail_index: Any) -> Tensor:
    """The model's classic loss, against one `random_sample` for each triplet."""
    model, embedding = state.model, state.read(training=True)
    true = [ops.reshape(ids, (-1,)) for ids in _checked(state, head_index, rel_type, tail_index)]
    if true[0].shape[0] == 0:
        raise ValueError("There are no triplets to take the loss of.")
    false = [ops.cast(ids, "int32") for ids in model.random_sample(*true)]
    head, relation, tail = (ops.concatenate(pair) for pair in zip(true, false, strict=True))
    if model.reciprocal:
        head, tail = ops.concatenate([head, tail]), ops.concatenate([tail, head])
        relation = ops.concatenate([relation, relation + model.num_relations])
    if embedding.encoder.reads_facts and not embedding.interaction.takes_ids:
        encoded = embedding.encoder.encode(True, _fact_ids(state, true))
        scores = training_mode(model)(lambda: embedding.scores(encoded, head, relation, tail))
    else:
        scores = keras.Model.__call__(model, head, relation, tail, training=True)
    scores = ops.reshape(scores, (1 + model.reciprocal, 2, -1))
    positive, negative = ops.reshape(scores[:, 0], (-1,)), ops.reshape(scores[:, 1], (-1, 1))
    scores = losses.Scores(positive, negative, ops.ones_like(negative, "bool"), model.margin)
    return ops.mean(losses.get(model.classic_loss)(scores))


def random_sample(
    state: ModelState, head_index: Any, rel_type: Any, tail_index: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """The triplets, each with its head or its tail replaced by another entity."""
    model, (head, relation, tail) = state.model, _checked(state, head_index, rel_type, tail_index)
    # Counted downwards, so as not to repeat the streams of `fit`.
    stream = Stream(model.seed, -1 - ops.cast(model.seed_generator.next()[1], "int32"))
    of_head, others = corrupt(head, tail, model.num_nodes, 1, stream)
    other = others[:, 0]
    return ops.where(of_head, other, head), relation, ops.where(of_head, tail, other)


def loader(
    state: ModelState, head_index: Any, rel_type: Any, tail_index: Any, **kwargs: Any
) -> KGTripletLoader:
    """A `KGTripletLoader` over the triplets."""
    batches = KGTripletLoader(head_index, rel_type, tail_index, **kwargs)
    state.knowledge.graph.encode(batches.triplets)
    return batches


def test(
    state: ModelState,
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
    facts = state.knowledge.graph.encode(stack_ids(head_index, rel_type, tail_index))
    if not len(facts):
        raise ValueError("There are no triplets to test.")
    metrics = Ranking(facts, None, SIDES["tail"]).by(state.scorer(), log).metrics([k])
    return metrics["mean_rank"], metrics["mrr"], metrics[f"hits_at_{k}"]


def reset_parameters(trainer: Trainer) -> None:
    """Draws fresh weights, and forgets the training: its facts, history and optimizer state."""
    if _resetting.get():  # A subclass's constructor may call this.
        return
    model, state, arguments = trainer.model, trainer.state, Arguments.of(trainer.model)
    arguments.resets += 1
    changes = {}
    if arguments.named.get("seed") is not None:
        changes["seed"] = int(np.random.default_rng([model.seed, arguments.resets]).integers(2**31))
    token = _resetting.set(True)
    try:
        fresh = arguments.construct(**changes)
    finally:
        _resetting.reset(token)
    if model.built and all(layer.built for layer in model.layers):
        ModelState.of(fresh).build()
    values = iter(fresh.weights)
    for weight in model.weights:
        weight.assign(next(value for value in values if value.shape == weight.shape))
    state.know(Knowledge(state.knowledge.graph), Record())
    if model.compiled:
        trainer.compile_like(trainer)


def _fact_ids(state: ModelState, triplets: list[Tensor]) -> Tensor:
    """Where those of the triplets that are training facts stand among them, if any do."""
    if not all(map(backend.is_concrete, triplets)):
        return None
    facts, training = stack_ids(*triplets), state.knowledge.training
    positions = training.positions(facts[training.contains(facts)])
    return ops.convert_to_tensor(positions, "int32") if len(positions) else None


def _checked(state: ModelState, *ids: Any) -> list[Tensor]:
    """Ids as int32 tensors. Out of range, a backend would wrap around or give NaN."""
    if not all(map(backend.is_concrete, ids)):
        return [ops.cast(part, "int32") for part in ids]
    graph = state.knowledge.graph
    arrays = [
        vocabulary.checked(backend.to_numpy(part) if ops.is_tensor(part) else part)
        for vocabulary, part in zip(
            (graph.entities, graph.relations, graph.entities), ids, strict=True
        )
    ]
    if len({array.shape for array in arrays if array.size != 1}) > 1:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(f"Heads, relations and tails must have one shape, but have {shapes}.")
    return [ops.convert_to_tensor(a.astype(np.int32)) for a in np.broadcast_arrays(*arrays)]
