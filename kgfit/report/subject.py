"""The model that a report is about, from memory or from its file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from kgfit.inference.loading import load_predictor
from kgfit.inference.predictor import Predictor
from kgfit.inference.record import Record
from kgfit.scoring.formulas import FORMULAS
from kgfit.storage.model_file import PATH_RANKER, ModelFile, naming_faults

if TYPE_CHECKING:
    from kgfit.models import KGEModel, PathRanker


class Subject(NamedTuple):
    """What a page tells of a model. Without held-out facts, it has no assessment."""

    kind: str
    channels: int | None
    predictor: Predictor
    record: Record
    assessment: dict[str, Any] | None

    @classmethod
    def of(cls, model: KGEModel | PathRanker, assessment: dict[str, Any] | None = None) -> Self:
        """Assesses the model, unless its `assessment` is given."""
        from kgfit.models import ModelState  # These import Keras, which is slow.
        from kgfit.workflow import assess

        state = ModelState.of(model)
        predictor, graph = state.predictor(), state.knowledge.graph
        held_out = np.asarray(graph.test if len(graph.test) else graph.valid)
        is_unseen = len(held_out) and not state.knowledge.training.contains(held_out).any()
        if assessment is None and (is_unseen or predictor.fitted.before_refit):
            assessment = assess(model)
        channels = model.hidden_channels if predictor.embedding else None
        return cls(type(model).__name__, channels, predictor, state.record, assessment)

    @classmethod
    def saved(cls, path: str | os.PathLike[str]) -> Self:
        """Uses the file's own assessment if it has one, and then as a rule needs no Keras."""
        with naming_faults(path):
            file = ModelFile(path)
            values, arrays = file.record()
            assessment, record = values.get("assessment"), Record.restored(values, arrays)
        if assessment and file.kind in (*FORMULAS, PATH_RANKER):
            predictor = load_predictor(path)
            # NumPy keeps up with a backend only where scores are matrix products.
            if predictor.embedding is None or predictor.embedding.interaction.is_product:
                kind, channels = file.config["class_name"], file.arguments.get("hidden_channels")
                return cls(kind, channels, predictor, record, assessment)
        from kgfit.models import load

        return cls.of(load(path, compile=False), assessment)
