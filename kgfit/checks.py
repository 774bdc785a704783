"""Checks of users' options, with messages that show the value."""

import math
import numbers
from collections.abc import Collection
from typing import Any


class NonFiniteError(FloatingPointError, ValueError):
    """A loss, weight or score is NaN or infinite."""


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """`value` as an `int`, if it is a whole number from `least` to `most`."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not _is_a(value, numbers.Integral) or not least <= value <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"`{name}` must be a whole number {span}, but it is {value!r}.")
    return int(value)


def real(name: str, value: Any, least: float = 0, below: float = math.inf) -> float:
    """`value` as a `float`, if it is at least `least` and less than `below`."""
    if not _is_a(value, numbers.Real) or not least <= value < below:
        span = f"of at least {least}" + ("" if below == math.inf else f" and below {below}")
        raise ValueError(f"`{name}` must be a finite number {span}, but it is {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    """`value` as a `float`, if it is finite and above zero."""
    if not _is_a(value, numbers.Real) or not 0 < value < math.inf:
        raise ValueError(f"`{name}` must be a finite number above 0, but it is {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    """`value`, if it is among `choices`."""
    if value not in tuple(choices):  # A dictionary would refuse a value that has no hash.
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"`{name}` must be one of {listed}, but it is {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    """`value`, if it is `True` or `False`."""
    if isinstance(value, float):  # Such as a margin of 1.0, given in the place of `sparse`.
        raise ValueError(f"`{name}` must be one of True, False, but it is {value!r}.")
    return bool(one_of(name, value, (True, False)))


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
