"""From a path or a dataset's name, and the options that say how to read it, to a split graph."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kgfit.cli.messages import printable
from kgfit.data.errors import ReadingError

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph

_HELD_OUT = 0.05
_NAMES_OPTIONS = ("id", "name", "type", "separator", "encoding", "header", "sheet", "skip_bad_rows")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read a table."""

    columns: Annotated[
        str | None, Option(metavar="H,R,T", help="The columns, by header or position from 0.")
    ] = None
    separator: Annotated[
        str | None, Option(metavar="TEXT", help=r"Such as ';' or '\t'. Detected by default.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252. UTF-8 by default.")
    ] = None
    header: Annotated[
        bool | None, Option(help="Whether the first row is a header. Detected by default.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of a workbook that has several.")
    ] = None
    skip_bad_rows: Annotated[
        bool | None, Option("--skip-bad-rows", help="Leave out broken rows, and list them.")
    ] = None
    false_if: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="These rows are false facts.")
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="It marks no false facts and no split.")
    ] = None
    separate_ids: Annotated[
        bool | None, Option(help="Whether head 1 and tail 1 are different entities.")
    ] = None
    merge_decimals: Annotated[bool | None, Option(help="Whether 2 and 2.0 are one label.")] = None

    def options(self) -> dict[str, Any]:
        """The arguments of `KnowledgeGraph.from_file` that were given."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(Reading)}
        options |= {
            "columns": self.columns and [part.strip() or None for part in self.columns.split(",")],
            "false_if": _false_if(self.false_if) if self.false_if else None,
            "ignore": self.ignore or None,
        }
        return {name: value for name, value in options.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class NamedReading(Reading):
    """How to read and name a graph."""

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

    def read(self, data: str | Sequence[str]) -> "KnowledgeGraph":
        from kgfit import datasets

        if self.names_option and not self.names:
            raise ValueError("--names-option says how to read --names, which is not given.")
        graph = datasets.resolve(data, weight=self.weight, **self.options())
        return self._named(graph) if self.names else graph

    def _named(self, graph: "KnowledgeGraph") -> "KnowledgeGraph":
        options: dict[str, Any] = {}
        for text in self.names_option or []:
            key, _, value = text.partition("=")
            if (key := key.replace("-", "_")) not in _NAMES_OPTIONS or not value:
                keys = ", ".join(_NAMES_OPTIONS)
                raise ValueError(f"--names-option takes KEY=VALUE for {keys}; got {text!r}.")
            options[key] = (
                value.lower() in ("true", "yes", "1")
                if key in ("header", "skip_bad_rows")
                else value
            )
        try:
            return graph.with_names(self.names, **options)
        except ReadingError as error:
            ways_out = {case: {"names_option": it} for case, it in error.ways_out.items()}
            raise ReadingError(error.problem, ways_out, error.rows) from None


@dataclasses.dataclass(frozen=True)
class Source(NamedReading):
    """How to read, name and split a graph."""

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

    def load(self, data: str | Sequence[str]) -> "KnowledgeGraph":
        return self.split(self.read(data))

    def split(self, graph: "KnowledgeGraph") -> "KnowledgeGraph":
        """Keeps the splits that the data came with, unless an option asks for others."""
        has_method = self.hold_out or self.split_by or self.split_seed is not None
        # A column that holds the user's split is followed once --split-by has confirmed it.
        is_whole = not len(graph.valid) + len(graph.test) or graph.split_column
        draws_both = has_method or is_whole
        valid = _size(self.valid, draws_both or not len(graph.valid))
        test = _size(self.test, draws_both)
        if (valid, test) == (None, None) or (
            valid == test == 0 and not graph.valid and not graph.test
        ):
            return graph
        try:
            graph = graph.split(
                valid, test, self.split_seed or 0, relations=self.hold_out or None, by=self.split_by
            )
        except ValueError as error:
            if self.asks_for_split or isinstance(error, ReadingError):
                raise
            raise ValueError(f"{error} To train on every fact: --valid 0 --test 0.") from None
        # The user's own split may lack validation facts, as a folder may.
        lacks_valid = graph.split_column and valid and not graph.valid
        return graph.split(valid, None, self.split_seed or 0) if lacks_valid else graph


def described(graph: "KnowledgeGraph") -> str:
    """The graph's summary, safe for a terminal."""
    return "\n".join(printable(line) for line in str(graph).split("\n"))


def _size(given: float | None, is_needed: Any) -> float | None:
    if given is None:
        return _HELD_OUT if is_needed else None
    return int(given) if given.is_integer() else given


def _false_if(texts: list[str]) -> dict[str, list[str]]:
    marks: dict[str, list[str]] = {}
    for text in texts:
        column, is_pair, value = text.rpartition("=")
        if not is_pair:
            raise ValueError(f"--false-if takes COLUMN=VALUE, such as label=0; got {text!r}.")
        marks.setdefault(column, []).append(value)
    return marks
