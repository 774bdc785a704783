"""Tuned settings for the standard datasets: what `kgfit train --preset best` trains."""

import dataclasses

from kgfit import checks
from kgfit.data.graph import KnowledgeGraph
from kgfit.models import MODELS, KGEModel
from kgfit.regularizers import DURA, Lp
from kgfit.training.recipe import Recipe

__all__ = ["BEST", "Preset", "get"]


@dataclasses.dataclass(frozen=True)
class Preset:
    """A model, its width and its recipe, which holds the number of epochs."""

    model: str
    hidden_channels: int
    recipe: Recipe

    def build(self, graph: KnowledgeGraph, seed: int | None = 0) -> KGEModel:
        """The compiled model, ready for `fit(graph.train)`."""
        model = MODELS[self.model].from_graph(graph, self.hidden_channels, seed=seed)
        model.compile(recipe=self.recipe)
        return model


def _best(model: str, hidden_channels: int, **fields: object) -> Preset:
    return Preset(model, hidden_channels, Recipe(decay=0.5).replace(**fields))


#: For each dataset, its presets.
BEST = {
    "fb15k-237": (
        _best("transe", 200, epochs=15, learning_rate=0.3),
        _best("distmult", 400, epochs=20, learning_rate=0.15, regularizer=0.05),
        _best(
            "complex",
            256,
            epochs=25,
            negatives=1024,
            learning_rate=0.2,
            regularizer=0.05,
            relation_prediction=1.0,
        ),
        _best("rotate", 200, epochs=15, learning_rate=0.5, regularizer=Lp(0.002)),
        _best(
            "quate",
            200,
            epochs=20,
            negatives=1024,
            learning_rate=0.15,
            regularizer=0.07,
            relation_prediction=2.0,
        ),
    ),
    "wn18rr": (
        _best("transe", 100, epochs=27, learning_rate=0.3, decay=0.0),
        _best("distmult", 500, epochs=40, learning_rate=0.2, regularizer=0.07, dropout=0.2),
        _best("complex", 500, epochs=30, negatives=1024, learning_rate=0.15, regularizer=0.1),
        _best(
            "rotate",
            256,
            epochs=40,
            loss="self_adversarial",
            margin=4.0,
            temperature=5.0,
            learning_rate=0.2,
            negatives=1024,
        ),
        _best("rescal", 256, epochs=44, negatives=3072, regularizer=DURA(0.1)),
    ),
    "umls": (
        _best("complex", 400, epochs=100, negatives="all", learning_rate=0.2, regularizer=0.0025),
    ),
    "kinship": (
        _best(
            "complex",
            400,
            epochs=120,
            negatives="all",
            regularizer=0.02,
            relation_prediction=0.25,
            decay=0.0,
        ),
    ),
    "nations": (
        _best(
            "complex", 200, epochs=100, negatives="all", regularizer=0.01, relation_prediction=0.25
        ),
    ),
    "codex-s": (_best("complex", 400, epochs=48, regularizer=0.01, relation_prediction=0.25),),
    "codex-m": (
        _best(
            "complex",
            256,
            epochs=20,
            negatives=1024,
            learning_rate=0.15,
            regularizer=0.02,
            relation_prediction=0.25,
        ),
    ),
}

# Entities and relations, by which a dataset is known however it was read.
_SIZES = {
    (14_541, 237): "fb15k-237",
    (40_943, 11): "wn18rr",
    (135, 46): "umls",
    (104, 25): "kinship",
    (14, 55): "nations",
    (2_034, 42): "codex-s",
    (17_050, 51): "codex-m",
}


def get(name: str, model: str, graph: KnowledgeGraph) -> Preset:
    """The preset called `name` for a model, such as `"rotate"`, on one of the standard datasets."""
    checks.one_of("preset", name, ["best"])
    dataset = _SIZES.get((graph.num_nodes, graph.num_relations))
    if dataset is None:
        raise ValueError(
            f"There are presets only for {', '.join(BEST)}. "
            "To find the best settings for other facts, run `kgfit tune`."
        )
    presets = {preset.model: preset for preset in BEST[dataset]}
    if model.lower() not in presets:
        raise ValueError(f"{dataset} has presets for {', '.join(presets)}, but none for {model}.")
    return presets[model.lower()]
