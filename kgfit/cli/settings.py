"""`NAME=VALUE` for a recipe's fields and a model's options: reading it, and writing it back."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_WORDS = {"true": True, "false": False, "none": None}


def parsed(assignments: Iterable[str], flag: str) -> dict[str, Any]:
    """The values by name. A dotted name, such as `encoder.num_layers`, sets a key of a mapping."""
    values: dict[str, Any] = {}
    for text in assignments:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise ValueError(f"{flag} takes NAME=VALUE, but it got {text!r}.")
        outer, _, inner = name.replace("-", "_").partition(".")
        if inner and isinstance(values.setdefault(outer, {}), dict):
            values[outer][inner] = _value(value)
        else:
            values[outer] = _value(value)
    return values


def spelled(values: Mapping[str, Any], flag: str) -> Iterator[str]:
    """The arguments from which `parsed` gives `values` again."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from spelled({f"{name}.{key}": inner for key, inner in value.items()}, flag)
        else:
            yield from (flag, f"{name}={as_text(value)}")


def as_text(value: Any) -> str:
    """A value as it is typed: `0.1`, `true`, `adam`, `n3:0.05` or `shared:512:0.5`."""
    if dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value) if field.init]
        return ":".join([type(value).__name__.lower(), *map(as_text, parts)])
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    name, *parts = text.lower().split(":")
    if not parts:
        return "all" if name == "allentities" else _WORDS.get(name, text)

    from kgfit import regularizers, sampling

    kinds = {
        title.lower(): getattr(module, title)
        for module, base in ((regularizers, "Regularizer"), (sampling, "Sampler"))
        for title in module.__all__
        if title != base
    }
    if (kind := kinds.get(name)) is None:
        raise ValueError(f"Unknown kind {name!r} in {text!r}. Choose from {', '.join(kinds)}.")
    fields = [field.name for field in dataclasses.fields(kind) if field.init]
    if len(parts) > len(fields):
        raise ValueError(f"Write {':'.join([name, *map(str.upper, fields)])}, not {text!r}.")
    return kind(*map(_value, parts))
