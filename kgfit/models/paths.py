"""The second stage alone, which has no vector for any entity."""

import dataclasses
import random
from typing import Any, NoReturn, Self

import keras
import numpy as np

from kgfit import checks
from kgfit.backend.state import ModelState
from kgfit.backend.streaming import Streams
from kgfit.data.graph import SPLITS, KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.inference.predictor import Predictor
from kgfit.inference.record import Record
from kgfit.models import construction, evaluation, growth, reranking, saving
from kgfit.models.forwarding import on_predictor, on_state
from kgfit.models.model import KGEModel
from kgfit.training.inputs import training_input


@keras.saving.register_keras_serializable("kgfit")
class PathRanker(keras.Model):
    """Ranks answers by the graph's own paths, look-alikes and counts.

    It learns nothing about any one entity, so `for_graph` applies it to a graph that it never saw.

    Args:
        num_nodes, num_relations: The sizes of its graph; `from_graph` fills them in.
        seed: Fixes the folds, the rules and the network.

    >>> from kgfit import datasets
    >>> graph = datasets.load("countries")
    >>> PathRanker.from_graph(graph).num_relations
    4
    """

    def __init__(self, num_nodes: int, num_relations: int, seed: int | None = None) -> None:
        super().__init__()
        self.num_nodes, self.num_relations, self.built = num_nodes, num_relations, True
        self.seed = random.getrandbits(31) if seed is None else checks.whole("seed", seed, least=0)
        knowledge = Knowledge(KnowledgeGraph.from_ids(num_nodes, num_relations))
        self._kgfit_state = _PathState(self, knowledge, lambda: 1.0)

    @classmethod
    def from_graph(cls, graph: KnowledgeGraph, seed: int | None = None) -> Self:
        """A ranker that knows `graph`'s labels and splits."""
        construction.check_graph(graph)
        model = cls(graph.num_nodes, graph.num_relations, seed)
        ModelState.of(model).know(Knowledge(graph))
        return model

    def compile(self) -> None:
        """There is nothing to choose; it is here so that all models are used alike."""

    def fit(self, x: Any, *, validation_data: Any = None, verbose: Any = "auto") -> Self:
        """Mines rules from the facts `x`, and fits the network on hidden folds of them.

        Args:
            validation_data: Held-out facts, on which it is tuned and judged; by default none.
        """
        state = self._kgfit_state
        knowledge, facts, _ = training_input(state.knowledge, x, None)
        state.know(knowledge.after_fitting(np.asarray(facts)), Record())
        valid = facts[:0] if validation_data is None else validation_data
        return reranking.fit_reranker(state, valid, verbose)

    def for_graph(self, other: KnowledgeGraph) -> Self:
        """A ranker with these rules and weights that answers from `other`'s facts.

        Relations are matched by label. `other` may lack some, but must have none that is new.
        """
        construction.check_graph(other)
        state = self._kgfit_state
        stage, relations = state.predictor().second_stage(), state.index.relations
        is_new = relations.find(other.relations.labels) < 0
        if is_new.any():
            new = other.relations.take(np.flatnonzero(is_new))
            raise ValueError(
                f"The graph has {len(new):,} relation{'s' * (len(new) > 1)} that this ranker never "
                f"saw, such as {new[0]!r}. Leave out their facts, or fit a new `PathRanker`."
            )
        graph = KnowledgeGraph(other.entities, relations)
        graph = graph.with_splits(**{name: getattr(other, name) for name in SPLITS})
        model = type(self).from_graph(graph, self.seed)
        state = model._kgfit_state
        # What it has learned of attributes belongs to the entities of its own graph.
        state.keep(second_stage=getattr(stage, "plain", stage))
        state.keep(chances=state.predictor().estimator.fit(np.asarray(graph.valid), self.seed))
        return model

    def for_sharing(self) -> NoReturn:
        """Refuses, since no answer would be left."""
        raise ValueError(
            "A PathRanker answers from nothing but its graph's facts, so it cannot be shared "
            "without them. Train an embedding, such as ComplEx, to share that."
        )

    graph, knowledge, record = KGEModel.graph, KGEModel.knowledge, KGEModel.record
    predictor, reranker = KGEModel.predictor, KGEModel.reranker
    is_calibrated = KGEModel.is_calibrated

    evaluate = on_state(evaluation.evaluate)
    evaluate_pairs = on_predictor(Predictor.evaluate_pairs)
    rank = on_state(evaluation.rank)
    predict = on_state(evaluation.predict)
    calibrate = on_state(evaluation.calibrate)
    predict_proba = on_predictor(Predictor.predict_proba)
    predict_tails = on_predictor(Predictor.predict_tails)
    predict_heads = on_predictor(Predictor.predict_heads)
    predict_relations = on_predictor(Predictor.predict_relations)
    explain = on_predictor(Predictor.explain)
    audit = on_predictor(Predictor.audit)
    discover = on_predictor(Predictor.discover)

    update = on_state(growth.update)
    save = on_state(saving.save)
    save_assets = on_state(saving.save_assets)
    load_assets = on_state(saving.load_assets)
    get_config = on_state(saving.get_config)
    from_config: Any = classmethod(saving.from_config)

    def get_build_config(self) -> None:
        """There is nothing to build."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return construction.with_arguments(super().__new__(cls), args, kwargs)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in saving.NOT_WALKED]


class _PathState(ModelState):
    """The state of a model without weights, whose second stage therefore never goes stale."""

    def predictor(self) -> Predictor:
        if self._predictor is None:
            self._predictor = Predictor(None, self.index, self.record.fitted)
        return self._predictor

    def keep(self, **fitted: Any) -> None:
        self.record.fitted = dataclasses.replace(self.record.fitted, **fitted)
        self._predictor = None

    def build(self) -> None:
        """There are no layers."""

    def streams(self) -> Streams:
        return Streams([], self.model.num_nodes)
