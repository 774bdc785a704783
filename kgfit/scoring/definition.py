"""Which parts of a formula a model defines. This is the one place that inspects its class."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import Any, Self


def default[Value](method: Value) -> Value:
    """Marks a method of `KGEModel` that only stands in until a subclass defines its own."""
    vars(method)["is_default"] = True
    return method


class computed[Value]:
    """A property that a subclass may replace by a plain attribute of the same name."""

    def __init__(self, getter: Callable[[Any], Value]) -> None:
        self._getter, self.__doc__ = getter, getter.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        return self if instance is None else self._getter(instance)  # type: ignore[return-value]


@dataclasses.dataclass(frozen=True)
class Definition:
    """For each of these methods, whether a model has one of its own that holds for its formula.

    An `inverse`, a `link` or a `grouped_query` is a shortcut that follows from one `query`,
    `candidate` and `similarity`. A subclass that replaces any of those does not inherit it.
    """

    query: bool
    candidate: bool
    call: bool
    encode: bool
    build: bool
    inverse: bool
    link: bool
    grouped_query: bool
    #: Whether nothing says how to predict heads, so that each relation needs a learned inverse.
    needs_inverses: bool
    #: Whether `query` has an argument `training`.
    query_takes_training: bool

    @classmethod
    def of(cls, kind: type, sets_similarity: bool = False) -> Self:
        """Reads a class. With `sets_similarity`, its constructor assigned a `similarity`."""

        def depth(name: str) -> float:
            for place, owner in enumerate(kind.__mro__):
                if name in vars(owner) and not owner.__module__.startswith("keras."):
                    return math.inf if hasattr(vars(owner)[name], "is_default") else place
            return math.inf

        names = "query", "candidate", "call", "encode", "build"
        own = {name: depth(name) < math.inf for name in names}
        formula = min(depth("query"), depth("candidate"))
        whole = min(formula, depth("__init__" if sets_similarity else "similarity"))
        arguments = inspect.signature(kind.query).parameters  # type: ignore[attr-defined]
        return cls(
            **own,
            inverse=depth("inverse") <= whole,
            link=depth("link") <= whole and not (own["candidate"] or own["call"]),
            grouped_query=depth("grouped_query") <= depth("query")
            and not (own["candidate"] or own["call"]),
            needs_inverses=depth("inverse") > formula and not own["call"],
            query_takes_training="training" in arguments,
        )
