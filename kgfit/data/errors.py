"""The error for data whose reading is in doubt, with the options that settle it."""

from collections.abc import Callable, Mapping
from typing import Any

#: For each case, such as "If it is a header", the options that say so.
WaysOut = Mapping[str, Mapping[str, Any]]


class Placeholder(str):
    """Stands in a message for a value that only the user knows."""

    def __repr__(self) -> str:
        return str(self)


ANY_COLUMNS = {"columns": tuple(map(Placeholder, ("head", "relation", "tail")))}


class ReadingError(ValueError):
    """Data cannot be read, or not without a guess.

    Attributes:
        problem: What is wrong, in whole sentences.
        ways_out: For each case, the keyword arguments that settle it.
        rows: The first rows as they were read, in lines of text; empty if there are none.
    """

    def __init__(self, problem: str, ways_out: WaysOut | None = None, rows: str = "") -> None:
        super().__init__(problem)
        self.problem, self.ways_out, self.rows = problem, dict(ways_out or {}), rows

    def spelled(self, spell: Callable[[Mapping[str, Any]], str]) -> str:
        """The problem and the ways out, with options in the syntax that `spell` gives them."""
        advice = [f"{case}, pass {spell(options)}." for case, options in self.ways_out.items()]
        return " ".join([self.problem, *advice])

    def __str__(self) -> str:
        return f"{self.spelled(_as_keywords)}\n{self.rows}".rstrip()


def counted(number: int, one: str, many: str | None = None) -> str:
    """Such as "1 fact" and "1,200 facts"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def some(items: list[Any], most: int = 10) -> str:
    """The first few items, between commas."""
    return ", ".join(map(str, items[:most])) + ", ..." * (len(items) > most)


def _as_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
