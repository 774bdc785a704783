"""The steps that lead from one trial to the next: each changes one setting."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras_tuner
import numpy as np

from kgfit.tuning.tuner_internals import HyperParameter, Int

_STEPS_IN_A_RANGE = 7


class Move(NamedTuple):
    """A step, named such as `dropout up` or `model rotate`, and the values that it leads to."""

    name: str
    values: dict[str, Any]


def moves_from(space: keras_tuner.HyperParameters, values: dict[str, Any]) -> Iterator[Move]:
    """Every change of one setting: in the order of the space, and shorter steps first."""
    active = [hp for hp in space.space if hp.name in values and setting_of(hp.name) != "epochs"]
    for hp in active:
        setting, now, ladder = setting_of(hp.name), values[hp.name], ladder_of(hp)
        if isinstance(now, str):
            steps = [(value, value) for value in ladder if value != now]
        else:
            steps = [("up", value) for value in ladder if value > now]
            steps += [("down", value) for value in reversed(ladder) if value < now]
        for direction, value in steps:
            yield Move(f"{setting} {direction}", completed(space, values | {hp.name: value}))


def opposite(name: str) -> str | None:
    """The move that undoes this one, if it has a name."""
    setting, _, direction = name.partition(" ")
    return {"up": f"{setting} down", "down": f"{setting} up"}.get(direction)


def completed(space: keras_tuner.HyperParameters, values: dict[str, Any]) -> dict[str, Any]:
    """A value for just the active hyperparameters: that in `values`, or else the default."""
    state = keras_tuner.HyperParameters()
    for hp in space.space:
        if state.is_active(hp):
            state.values[hp.name] = values.get(hp.name, hp.default)
    return state.values


def ladder_of(hp: HyperParameter) -> list[Any]:
    """The values of a choice, or a few round ones across a range."""
    if not hasattr(hp, "min_value"):
        values = list(hp.values)
        return values if isinstance(values[0], str) else sorted(values)
    spread = np.geomspace if hp.sampling == "log" else np.linspace
    inner = spread(hp.min_value, hp.max_value, _STEPS_IN_A_RANGE)[1:-1]
    rounded = [round(value) if isinstance(hp, Int) else float(f"{value:.3g}") for value in inner]
    inside = [value for value in rounded if hp.min_value < value < hp.max_value]
    return sorted({hp.min_value, *inside, hp.max_value})


def setting_of(name: str) -> str:
    """A hyperparameter's name without the models and losses that it belongs to."""
    return name.rpartition("/")[2]
