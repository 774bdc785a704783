"""The values that one setting may take, and how KerasTuner holds them."""

import dataclasses
import numbers
from typing import Any

from kgfit.tuning.tuner_internals import Choice, Fixed, Float, HyperParameter, Int


@dataclasses.dataclass(frozen=True)
class Choices:
    """A few values, of any type. `default` is one of them."""

    values: tuple
    default: Any

    def hyperparameter(self, name: str, conditions: list) -> HyperParameter:
        held = self._held()
        if len(held) == 1:
            return Fixed(name, held[0], conditions=conditions)
        default = held[self.values.index(self.default)]
        return Choice(name, held, default=default, conditions=conditions)

    def meaning(self, held: Any) -> Any:
        """The value that a hyperparameter's value stands for."""
        return dict(zip(self._held(), self.values, strict=True)).get(held, held)

    def _held(self) -> list[Any]:
        """KerasTuner takes only numbers or strings, all of one type."""
        if not all(map(_is_number, self.values)):
            return [str(value) for value in self.values]
        is_whole = all(isinstance(value, numbers.Integral) for value in self.values)
        return [int(value) if is_whole else float(value) for value in self.values]


@dataclasses.dataclass(frozen=True)
class Range:
    """The numbers between two `values`; evenly on a log scale, unless the lower is zero."""

    values: tuple[float, float]
    default: float
    is_whole: bool

    def hyperparameter(self, name: str, conditions: list) -> HyperParameter:
        sampling = "log" if self.values[0] > 0 else "linear"
        kind, cast = (Int, int) if self.is_whole else (Float, float)
        default = cast(self.default)
        return kind(name, *self.values, sampling=sampling, default=default, conditions=conditions)

    def meaning(self, held: Any) -> Any:
        return held


Domain = Choices | Range

_WHOLE = ("hidden_channels", "negatives", "batch_size", "epochs")


def domain_of(name: str, given: Any, default: Any) -> Domain:
    """What a user's value, list or `(low, high)` means, with the default that is nearest."""
    if isinstance(given, tuple):
        if len(given) != 2 or not all(map(_is_number, given)) or not given[0] < given[1]:
            raise ValueError(
                f"A range of `{name}` is two numbers `(low, high)`, but it is {given!r}. "
                "Give choices as a list."
            )
        start = min(max(default, given[0]), given[1]) if _is_number(default) else given[1]
        return Range(given, start, name in _WHOLE)
    values = tuple(dict.fromkeys(given)) if isinstance(given, list) else (given,)
    if not values:
        raise ValueError(f"The list of choices for `{name}` is empty.")
    if not all(map(_is_number, values)):
        return Choices(values, default if default in values else values[0])
    values = tuple(sorted(values))
    if not _is_number(default):
        return Choices(values, values[-1])
    return Choices(values, min(values, key=lambda value: abs(value - default)))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
