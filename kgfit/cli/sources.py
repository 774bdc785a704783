"""From a path or a dataset's name, and the options that say how to read it, to a split graph."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kgfit.cli.messages import printable
from kgfit.data.errors import ReadingError

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph

_HELD_OUT = 0.05
_NAMES_OPTIONS = ("id", "name", "type", "separator", "encoding", "header", "sheet", "skip_bad_rows")
_ATTRIBUTE_LISTS = ("text", "numbers", "categories", "ignore", "gaps")
_ATTRIBUTES_OPTIONS = (
    *("id", *_ATTRIBUTE_LISTS, "long", "decimal", "day_first", "new_ids"),
    *_NAMES_OPTIONS[3:],
)
_SWITCHES = ("header", "skip_bad_rows", "long", "day_first", "new_ids")

Attributes = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A table of the entities' text, numbers and categories."),
]
AttributesOption = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help=f"How to read it: {', '.join(_ATTRIBUTES_OPTIONS)}."),
]
TextEncoder = Annotated[
    str | None,
    Option(metavar="NAME", help="A Hugging Face model, a folder, or 'words' for no download."),
]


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
    merge_case: Annotated[bool | None, Option(help="Whether Lyon and lyon are one label.")] = None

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

    def read(self, data: str | Sequence[str]) -> KnowledgeGraph:
        from kgfit import datasets

        if self.names_option and not self.names:
            raise ValueError("--names-option says how to read --names, which is not given.")
        graph = datasets.resolve(data, weight=self.weight, **self.options())
        return self._named(graph) if self.names else graph

    def _named(self, graph: KnowledgeGraph) -> KnowledgeGraph:
        with _table_options("names_option", self.names_option, _NAMES_OPTIONS) as options:
            return graph.with_names(self.names, **options)


@dataclasses.dataclass(frozen=True)
class Source(NamedReading):
    """How to read, name and split a graph."""

    attributes: Attributes = None
    attributes_option: AttributesOption = None
    text_encoder: TextEncoder = None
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

    @property
    def tables(self) -> list[Path | None]:
        """The files that are read beside the facts."""
        return [self.names, *(self.attributes or [])]

    def load(self, data: str | Sequence[str]) -> KnowledgeGraph:
        return self.split(self.read(data))

    def read(self, data: str | Sequence[str]) -> KnowledgeGraph:
        graph = super().read(data)
        return with_attributes(graph, self.attributes, self.attributes_option, self.text_encoder)

    def split(self, graph: KnowledgeGraph) -> KnowledgeGraph:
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


def with_attributes(
    graph: KnowledgeGraph, files: list[Path] | None, pairs: list[str] | None, encoder: str | None
) -> KnowledgeGraph:
    """The graph with what --attributes and its two companions give."""
    if pairs and not files:
        raise ValueError("--attributes-option says how to read --attributes, which is not given.")
    if not files:
        return graph.with_attributes(encoder=encoder) if encoder else graph
    with _table_options("attributes_option", pairs, _ATTRIBUTES_OPTIONS) as options:
        return graph.with_attributes(files, encoder=encoder, **options)


@contextlib.contextmanager
def _table_options(name: str, pairs: list[str] | None, keys: Sequence[str]) -> Iterator[dict]:
    """Gives the KEY=VALUE pairs of an option as arguments, and spells ways out as such pairs."""
    options: dict[str, Any] = {}
    for text in pairs or []:
        key, _, value = text.partition("=")
        if (key := key.replace("-", "_")) not in keys or not value:
            flag = name.replace("_", "-")
            raise ValueError(f"--{flag} takes KEY=VALUE for {', '.join(keys)}; got {text!r}.")
        if key in _ATTRIBUTE_LISTS:
            options.setdefault(key, []).append(value)
        else:
            options[key] = value.lower() in ("true", "yes", "1") if key in _SWITCHES else value
    try:
        yield options
    except ReadingError as error:
        ways_out = {case: {name: it} for case, it in error.ways_out.items()}
        raise ReadingError(error.problem, ways_out, error.rows) from None


def described(graph: KnowledgeGraph) -> str:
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
