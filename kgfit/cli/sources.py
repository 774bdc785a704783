"""From a path or a dataset's name, and the options that say how to read it, to a split graph."""

import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kgfit.cli.messages import as_flags, printable

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph

_HELD_OUT = 0.05
_NAMES_OPTIONS = ("id", "name", "type", "separator", "encoding", "header")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read a table."""

    columns: Annotated[
        str | None, Option(metavar="H,R,T", help="The columns, by header or position from 0.")
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help=r"Such as ';' or '\t'. Detected by default.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252. UTF-8 by default.")
    ] = None
    header: Annotated[
        bool | None, Option(help="Whether the first row is a header. Detected by default.")
    ] = None

    def options(self) -> dict[str, Any]:
        """The arguments of `KnowledgeGraph.from_file` that were given."""
        options = {
            "columns": self.columns and [part.strip() or None for part in self.columns.split(",")],
            "separator": _separator(self.separator),
            "encoding": self.encoding,
            "header": self.header,
        }
        return {name: value for name, value in options.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class Source(Reading):
    """How to read, name and split a graph."""

    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="A column that says how much each fact counts.")
    ] = None
    names: Annotated[
        Path | None, Option(metavar="FILE", help="A table of ids, display names and types.")
    ] = None
    names_option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help=f"How to read it: {', '.join(_NAMES_OPTIONS)}."),
    ] = None
    valid: Annotated[
        float | None,
        Option(metavar="SIZE", help="The share or count of validation facts. [default: 0.05]"),
    ] = None
    test: Annotated[
        float | None, Option(metavar="SIZE", help="The same for test facts. [default: 0.05]")
    ] = None
    hold_out: Annotated[
        list[str] | None, Option(metavar="RELATION", help="Hold out only these relations.")
    ] = None
    split_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Hold out the latest facts by this column.")
    ] = None
    split_seed: Annotated[
        int | None, Option(metavar="N", help="Fixes the random split. [default: 0]")
    ] = None

    @property
    def asks_for_split(self) -> bool:
        choices = self.valid, self.test, self.hold_out or None, self.split_by, self.split_seed
        return any(choice is not None for choice in choices)

    def load(self, data: str) -> "KnowledgeGraph":
        return self.split(self.read(data))

    def read(self, data: str) -> "KnowledgeGraph":
        from kgfit import datasets

        if self.names_option and not self.names:
            raise ValueError("--names-option says how to read --names, which is not given.")
        graph = datasets.resolve(data, weight=self.weight, **self.options())
        return self._named(graph) if self.names else graph

    def split(self, graph: "KnowledgeGraph") -> "KnowledgeGraph":
        """Keeps the splits that the data came with, unless an option asks for others."""
        has_method = self.hold_out or self.split_by or self.split_seed is not None
        is_whole = not len(graph.valid) + len(graph.test)
        draws_both = has_method or is_whole
        valid = _size(self.valid, draws_both or not len(graph.valid))
        test = _size(self.test, draws_both)
        if (valid, test) == (None, None) or (is_whole and valid == test == 0):
            return graph
        try:
            return graph.split(
                valid, test, self.split_seed or 0, relations=self.hold_out or None, by=self.split_by
            )
        except ValueError as error:
            if self.asks_for_split:
                raise
            raise ValueError(f"{error} To train on every fact: --valid 0 --test 0.") from None

    def _named(self, graph: "KnowledgeGraph") -> "KnowledgeGraph":
        options: dict[str, Any] = {}
        for text in self.names_option or []:
            key, _, value = text.partition("=")
            if key not in _NAMES_OPTIONS or not value:
                keys = ", ".join(_NAMES_OPTIONS)
                raise ValueError(f"--names-option takes KEY=VALUE for {keys}; got {text!r}.")
            options[key] = _separator(value) if key == "separator" else value
        if "header" in options:
            options["header"] = options["header"].lower() in ("true", "yes", "1")
        try:
            return graph.with_names(self.names, **options)
        except ValueError as error:
            keyword = rf"(?<= )(?=({'|'.join(_NAMES_OPTIONS)})=)"
            raise ValueError(re.sub(keyword, "--names-option ", str(error))) from None


def described(graph: "KnowledgeGraph") -> str:
    """The graph's summary, safe for a terminal."""
    return "\n".join(printable(as_flags(line)) for line in str(graph).split("\n"))


def _size(given: float | None, is_needed: Any) -> float | None:
    if given is None:
        return _HELD_OUT if is_needed else None
    return int(given) if given.is_integer() else given


def _separator(text: str | None) -> str | None:
    return "\t" if text in (r"\t", "tab") else text
