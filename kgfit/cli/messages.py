"""Notes, warnings and errors, on standard error and in the words of the command line."""

import re
import sys

# The library's advice, such as `columns=(0, 2, 1)` or `encoding='cp1252'`.
_KEYWORD = re.compile(
    r"(?<![^\s(])(?<!-option )(?:header=(?P<header>True|False)"
    r"|(?P<name>columns|encoding|separator)=(?:\((?P<parts>[^()]*)\)|(?P<text>'[^']*'))?)"
)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {as_flags(text)}")


def complain(problem: str | Exception) -> None:
    """Tells an error in one line."""
    note(f"Error: {as_flags(' '.join(_cause(problem).splitlines()))}")


def _cause(problem: str | Exception) -> str:
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename}: " * bool(problem.filename) + f"{problem.strerror}."
    return str(problem) or "Out of memory."


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a label cannot steer a terminal."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda it: repr(it[0])[1:-1], text
    )


def as_flags(message: str) -> str:
    """The message with Python's keyword arguments spelled as options."""

    def flag(match: re.Match[str]) -> str:
        if match["header"]:
            return "--header" if match["header"] == "True" else "--no-header"
        value = match["text"] or (match["parts"] or "").replace(", ", ",")
        return f"--{match['name']} {value}".strip()

    return _KEYWORD.sub(flag, message).replace("with `with_names`", "with `kgfit train --names`")
