"""What a Keras model knows beside its weights, and what is derived from the two."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import keras

from kgfit import backend
from kgfit.backend import tables
from kgfit.backend.scorer import BackendScorer
from kgfit.backend.streaming import Streams
from kgfit.data.knowledge import Knowledge
from kgfit.inference.index import GraphIndex
from kgfit.inference.predictor import Predictor
from kgfit.inference.record import Fitted, Record, fingerprint
from kgfit.scoring.embedding import Embedding
from kgfit.scoring.formulas import FORMULAS


class ModelState:
    """All that kgfit keeps on a model, apart from the names that a subclass might use too.

    Args:
        scale: Tells what the model's training multiplies its scores by.
    """

    def __init__(
        self, model: keras.Model, knowledge: Knowledge, scale: Callable[[], float]
    ) -> None:
        self.model, self.scale = model, scale
        self._embeddings: dict[tuple[bool, bool], Embedding] = {}
        self._scorer: BackendScorer | None = None
        self.record = Record()
        self.know(knowledge)

    @staticmethod
    def of(model: keras.Model) -> ModelState:
        """The state of one of kgfit's models."""
        return model._kgfit_state

    def know(self, knowledge: Knowledge, record: Record | None = None) -> None:
        """Takes other known facts, and drops whatever was derived from the old."""
        self.knowledge, self.record = knowledge, record or self.record
        self.index = GraphIndex(lambda: knowledge, self.record.inherited)
        self._predictor: Predictor | None = None
        if self._scorer is not None and self.embedding.encoder.reads_facts:
            self._scorer = None

    @property
    def embedding(self) -> Embedding:
        """The model's formula, as it scores outside training."""
        return self.read()

    def read(self, training: bool = False, by_vectors: bool = False) -> Embedding:
        """The model's formula, read once. `by_vectors` never turns to the model's `call`."""
        if (key := (bool(training), by_vectors)) not in self._embeddings:
            # Keras's own `__call__` checks no ids, among which are those of learned inverses.
            call = None if by_vectors else functools.partial(keras.Model.__call__, self.model)
            self._embeddings[key] = Embedding.read(self.model, call, bool(training))
        return self._embeddings[key]

    def build(self) -> None:
        """Builds the layers that a subclass added, by calling it once."""
        if not (self.model.built and all(layer.built for layer in self.model.layers)):
            with backend.no_grad():
                self.model([0, 0], [0, 0], [0, 0])

    def table(self, kind: str) -> keras.Variable:
        """The table of the entities, or of the relations."""
        return (self.model.node_emb if kind == "entity" else self.model.rel_emb).embeddings

    def streams(self) -> Streams:
        model, optimizer = self.model, getattr(self.model, "optimizer", None)
        optimizers = optimizer, getattr(optimizer, "inner_optimizer", None)
        return Streams([model.node_emb, model.rel_emb, *optimizers], model.num_nodes)

    def scorer(self) -> BackendScorer:
        """The scores of the present weights."""
        if self._scorer is None:
            self.build()
            self._scorer = BackendScorer(self.embedding, self.model, self._in_numpy())
        if self._scorer.refresh():
            self._predictor = None
        return self._scorer

    def predictor(self) -> Predictor:
        """The answers of the present weights."""
        scorer = self.scorer()
        if self._predictor is None:
            scorer.scale = self.scale()
            self._predictor = Predictor(scorer, self.index, self.record.fitted.checked(scorer))
        return self._predictor

    def keep(self, **fitted: Any) -> None:
        """Adds to what is `Fitted` to the present weights."""
        predictor = self.predictor()
        current = dataclasses.replace(predictor.fitted, fingerprint=fingerprint(predictor.scorer))
        self.record.fitted, self._predictor = dataclasses.replace(current, **fitted), None

    def weights_will_change(self) -> None:
        """Drops what holds only for the present weights."""
        self.record.fitted, self._predictor = Fitted(), None
        if self._scorer is not None:
            self._scorer.forget()

    def _in_numpy(self) -> Callable[..., Embedding] | None:
        formula = FORMULAS.get(keras.saving.get_registered_name(type(self.model)))
        table = self.table("entity")
        if formula is None or table.dtype != "float32" or tables.is_sharded(table):
            return None
        return functools.partial(Embedding.of_arrays, formula, vars(self.model))
