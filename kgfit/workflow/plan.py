"""What a training run is asked to do."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from kgfit import checks
from kgfit.data.graph import KnowledgeGraph
from kgfit.models import MODELS, KGEModel
from kgfit.training.recipe import Recipe

PATHS = "paths"


@dataclasses.dataclass(frozen=True)
class Plan:
    """Which model to train, and how. Whatever is left out is chosen from the graph.

    Attributes:
        model: A name in `kgfit.models.MODELS`, or `"paths"` for a `PathRanker`.
        options: Arguments of `from_graph`, such as `hidden_channels`.
        recipe: Fields of `Recipe`. Without a `regularizer`, a short trial picks the N3 weight.
        preset: The name of a tuned setting to start from, in `kgfit.presets`.
        patience: Stop after this many epochs without a better validation MRR, and keep the best
            weights. 0 runs all the epochs and keeps the last; that is the default with a preset.
        refit: Whether to train afresh on all the facts once the model has been assessed.
        calibrate: Whether to fit the probabilities to the graph's false facts, if it has any.
        seed: Fixes the initial weights, the order of the facts and the negatives.
        rerank: Whether to fit the second stage.
    """

    model: str = "complex"
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    recipe: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    preset: str | None = None
    patience: int | None = None
    refit: bool = False
    calibrate: bool = False
    seed: int = 0
    rerank: bool = True

    def __post_init__(self) -> None:
        checks.one_of("model", self.model, [*MODELS, PATHS])
        if self.model == PATHS and (self.options or self.recipe or self.preset or not self.rerank):
            raise ValueError(f"The model {PATHS!r} is the second stage alone, and has no settings.")
        if self.patience is not None:
            checks.whole("patience", self.patience, least=0)
        if self.calibrate and self.refit:
            raise ValueError("`refit` trains on the held-out facts, and `calibrate` needs some.")
        if self.preset and self.options:
            raise ValueError(f"A preset fixes the model's `{next(iter(self.options))}`.")

    def build(self, graph: KnowledgeGraph, **changes: Any) -> KGEModel:
        """A fresh, compiled model, with these further `changes` to its recipe."""
        settings = {**self.recipe, **changes}
        if self.preset:
            from kgfit import presets

            model = presets.get(self.preset, self.model, graph).build(graph, seed=self.seed)
            if settings:
                model.compile(recipe=model.recipe.replace(**settings))
            return model
        try:
            model = MODELS[self.model].from_graph(graph, seed=self.seed, **self.options)
        except TypeError as error:
            raise ValueError(f"The options do not suit {self.model}: {error}.") from error
        model.compile(**settings)
        return model

    def patience_for(self, recipe: Recipe, num_facts: int) -> int:
        if self.patience is not None or self.preset:
            return self.patience or 0
        epochs = recipe.epochs_for(num_facts)
        # A falling rate brings its gain at the very end, so such a run is not cut short.
        return epochs if recipe.decay else max(epochs // 5, 3)
