"""What is searched unless the user says otherwise: values on both sides of the default recipe's."""

import dataclasses
from typing import Any, NamedTuple

from kgfit.regularizers import N3
from kgfit.training import losses
from kgfit.training.recipe import Recipe

#: Each further model takes a trial from the other settings, so the rest wait for `model="all"`.
BRANCHES = {"model": ["complex", "distmult", "rotate", "transe"], "loss": list(losses.NAMED)}

_FACTORS = (0.25, 0.5, 1, 2, 4)
# No width beyond the default is tried whose entity table would have more channels than this.
_MOST_CHANNELS = 2**27


class Traits(NamedTuple):
    """What a search must know of a model.

    Attributes:
        scores_relations: Whether it can score every relation for every query at a bearable cost,
            which a network that has to run once for each cannot.
        recipes: Its defaults, by loss.
    """

    channels: int
    is_distance: bool
    scores_relations: bool
    recipes: dict[Any, Recipe]


def plain(recipe: Recipe, name: str) -> Any:
    """A recipe's field, with N3 as its weight, which is how a space gives it."""
    value = getattr(recipe, name)
    if name == "regularizer" and (value is None or type(value) is N3):
        return value.weight if value else 0.0
    return value


def around(recipe: Recipe, model: Traits, num_nodes: int) -> dict[str, list]:
    """The choices for each setting that has an effect, the most promising setting first."""
    channels = model.channels
    widths = {max(round(channels * factor), 1) for factor in _FACTORS}
    choices = {
        "relation_prediction": [0.0, 0.25, 1.0, 4.0, recipe.relation_prediction],
        "regularizer": _regularizers(recipe),
        "learning_rate": _multiples(recipe.learning_rate),
        "decay": [0.0, 0.5, recipe.decay],
        "dropout": [0.0, 0.1, 0.3, 0.5, recipe.dropout],
        "negatives": _negatives(recipe.negatives, num_nodes),
        "margin": _multiples(recipe.margin),
        "hidden_channels": [w for w in widths if w <= channels or w * num_nodes <= _MOST_CHANNELS],
    }
    if recipe.loss == "softmax" or not (model.is_distance or recipe.loss == "margin"):
        del choices["margin"]
    if not model.scores_relations:
        del choices["relation_prediction"]
    return choices


def _multiples(value: float, factors: tuple[float, ...] = _FACTORS) -> list[float]:
    return [float(value * factor) for factor in factors]


def _regularizers(recipe: Recipe) -> list[Any]:
    if recipe.regularizer is None:
        return [0.0, 0.001, 0.01]
    weights = _multiples(recipe.regularizer.weight, (0, 0.125, *_FACTORS, 8))
    if type(recipe.regularizer) is N3:
        return weights
    return [dataclasses.replace(recipe.regularizer, weight=weight) for weight in weights]


def _negatives(default: Any, num_nodes: int) -> list[Any]:
    if default == "all":
        return [*(count for count in (32, 128) if count < num_nodes), default]
    if not isinstance(default, int):
        return [default]
    more = "all" if 4 * default >= num_nodes else 4 * default
    return [max(default // 4, 1), default, more]
