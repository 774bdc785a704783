"""Notes, warnings and errors, on standard error and in the words of the command line."""

import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from kgfit.data.errors import ReadingError

_FLAGS = {"by": "--split-by"}  # Where an option has another name than in Python.


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def complain(problem: str | Exception) -> None:
    """Tells an error in one line, below the rows that it is about."""
    if isinstance(problem, ReadingError):
        for line in problem.rows.splitlines():
            note(line)
    note(f"Error: {' '.join(cause(problem).splitlines())}")


def cause(problem: str | Exception) -> str:
    if isinstance(problem, ReadingError):
        return problem.spelled(lambda options: shlex.join(as_flags(options)))
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename}: " * bool(problem.filename) + f"{problem.strerror}."
    return str(problem) or "Out of memory."


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a label cannot steer a terminal."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda it: repr(it[0])[1:-1], text
    )


def as_flags(options: Mapping[str, Any]) -> Iterator[str]:
    """Python's keyword arguments as the words of a command."""
    for name, value in options.items():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if isinstance(value, bool):
            yield flag if value else f"--no-{flag[2:]}"
        elif isinstance(value, Mapping):
            pairs = [f"{key}={it}" for key, given in value.items() for it in _each(given)]
            yield from as_flags({name: pairs})
        elif isinstance(value, tuple):
            yield from (flag, ",".join(map(str, value)))
        else:
            yield from (
                word for it in _each(value) for word in (flag, str(it).replace("\t", r"\t"))
            )


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
