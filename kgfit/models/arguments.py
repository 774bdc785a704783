"""A model's constructor arguments, kept so that any subclass can be made again."""

import inspect
import itertools
from typing import Any


class Arguments:
    """The arguments of one call to a constructor, all by name."""

    def __init__(self, cls: type, args: tuple, kwargs: dict[str, Any]) -> None:
        self.named = dict(zip(_positional_names(cls), args, strict=False)) | kwargs


def construct(cls: type, named: dict[str, Any]) -> Any:
    """`cls(**named)`, also where the constructor takes `*args` and no keywords."""
    named, leading = dict(named), []
    if all(p.kind is not p.VAR_KEYWORD for p in _parameters(cls)):
        leading = list(itertools.takewhile(named.__contains__, _positional_names(cls)))
    args = [named.pop(name) for name in leading]
    return cls(*args, **named)


def _parameters(cls: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(cls.__init__).parameters.values())[1:]


def _positional_names(cls: Any) -> list[str]:
    """The names of a constructor's arguments, in order; `*args` takes those of its parents'."""
    names: list[str] = []
    for owner in cls.__mro__:
        if "__init__" in vars(owner):
            parameters = _parameters(owner)
            own = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
            names += [name for name in own if name not in names]
            if all(p.kind is not p.VAR_POSITIONAL for p in parameters):
                break
    return names
