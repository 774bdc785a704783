"""Cells in columns, before anything is known of what they mean."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgfit.data.errors import ReadingError, WaysOut, counted, some
from kgfit.data.facts import Literals
from kgfit.data.labels import TEXT, is_true, to_arrow, to_cells, to_labels
from kgfit.data.reading.headers import simplified
from kgfit.data.source import Source

_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_CHARACTERS = 5, 12, 30


class BadRow(NamedTuple):
    number: int
    complaint: str  # Such as "line 3: the tail is empty".


@dataclass(frozen=True)
class Table:
    """Columns with their header, if any, and with what a message needs to point at a cell."""

    columns: list[Any]
    header: list[str] | None = None
    source: Source = field(default_factory=Source)
    numbers: np.ndarray | None = None  # The line or row, from 1, that each row came from.
    unparsed: tuple[BadRow, ...] = ()  # Rows of the source that are not in the table.
    too_long: tuple[BadRow, ...] = ()  # Rows that are in it without their last cells.
    nodes: Table | None = None  # What a graph format says of each node.
    literals: Literals | None = None  # The statements that were taken out as no links.
    notation: str | None = None  # "RDF" or "KGTK", where a cell may be a literal.
    blank_scope: str | None = None  # A digest of the RDF, where it has blank nodes.
    is_counted: bool = False  # Whether the number of rows stood above them, as OpenKE writes it.
    is_exact: bool = False  # Whether kgfit wrote it, so that no cell needs a second look.
    _converted: dict[int, pa.ChunkedArray] = field(init=False, default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def name(self) -> str:
        return self.source.name

    def described(self, **changes: Any) -> Table:
        """The same table with these fields of its `Source` changed."""
        return replace(self, source=replace(self.source, **changes))

    def title(self, position: int) -> str | int:
        """A column's name, or else its position."""
        return (self.header[position] if self.header else "") or position

    def find(self, column: Any) -> int | None:
        """The position of a column that the user gave by name or by position."""
        if isinstance(column, str):
            for form in (str, simplified):
                names = [form(name) for name in self.header or []]
                if names.count(form(column)) == 1:
                    return names.index(form(column))
            column = int(column) if column.isdecimal() else column
        is_position = isinstance(column, numbers.Integral) and 0 <= int(column) < len(self.columns)
        return int(column) if is_position else None

    def position(self, column: Any) -> int:
        """Like `find`, for a column that must be there."""
        if (position := self.find(column)) is None:
            raise self.error(
                f"{self.name} has no single column {column!r}. It has {self.listed()}."
            )
        return position

    def number(self, row: int) -> int:
        return row + 1 if self.numbers is None else int(self.numbers[row])

    def where(self, row: int) -> str:
        """Such as "line 3"."""
        return f"{self.source.unit} {self.number(row)}"

    def values(self, position: int) -> pa.ChunkedArray:
        """A column as Arrow, with null for an empty cell."""
        if position not in self._converted:
            self._converted[position] = to_cells(self.columns[position])
        return self._converted[position]

    def labels(self, position: int) -> pa.ChunkedArray:
        name = self.name if self.source.is_file else "the table"
        return to_labels(self.values(position), f"the column {self.title(position)!r} of {name}")

    def is_given(self, position: int) -> np.ndarray:
        """Whether each cell of a column holds anything."""
        try:
            return is_true(self.values(position).is_valid())
        except ValueError:  # An unused column may hold any objects.
            return np.array([cell is not None for cell in self.columns[position]], bool)

    def filled(self) -> list[int]:
        """The positions of the columns that are not wholly empty."""
        return [at for at in range(len(self.columns)) if self.is_given(at).any()]

    def rows(self, keep: np.ndarray) -> Table:
        """The rows that a mask selects."""
        if keep.all():
            return self
        numbers = np.arange(1, len(self) + 1) if self.numbers is None else self.numbers
        columns = [_selected(column, keep) for column in self.columns]
        return replace(self, columns=columns, numbers=numbers[keep])

    def without_empty_rows(self) -> Table:
        keep = np.zeros(len(self), bool)
        for position in range(len(self.columns)):
            if not keep.all():
                keep |= self.is_given(position)
        return self.rows(keep)

    def with_columns(self, changed: dict[int, Any]) -> Table:
        return replace(self, columns=[changed.get(at, it) for at, it in enumerate(self.columns)])

    def listed(self) -> str:
        """The columns in a phrase, by their header or their first row."""
        filled = self.filled()
        cells = [self.title(at) if self.header else self._shown(at, 0) for at in filled[:21]]
        return f"{counted(len(filled), 'column')} ({some([f'{it!s:.40}' for it in cells], 20)})"

    def first_rows(self, also: Iterable[int] = ()) -> str:
        """The first rows and some others, aligned under the positions of their columns."""
        if not len(self):
            return ""
        positions = self.filled()[:_SHOWN_COLUMNS]
        lines = [["column", *map(str, positions)]]
        if self.header:
            lines.append(["header", *(_clipped(self.header[at]) for at in positions)])
        for row in sorted({*range(min(len(self), _SHOWN_ROWS)), *also}):
            lines.append([self.where(row), *(self._shown(at, row) for at in positions)])
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        aligned = [
            "  " + " | ".join(map(str.ljust, cells, widths, strict=False)).rstrip()
            for cells in lines
        ]
        return "\n".join([f"{self.name}, as read:", *aligned])

    def error(self, problem: str, ways_out: WaysOut | None = None, *also: int) -> ReadingError:
        """An error that shows the first rows, and `also` those that it is about."""
        return ReadingError(problem, ways_out, self.first_rows(also))

    def _shown(self, position: int, row: int) -> str:
        column = self.columns[position]
        cell = getattr(column, "iloc", column)[row]
        cell = cell.as_py() if isinstance(cell, pa.Scalar) else cell
        return "" if cell is None else _clipped(str(cell))


def _selected(column: Any, keep: np.ndarray) -> Any:
    if isinstance(column, list | tuple):
        return [cell for cell, is_kept in zip(column, keep.tolist(), strict=True) if is_kept]
    if hasattr(column, "iloc") or isinstance(column, np.ndarray):
        return column[keep]
    column = to_arrow(column)
    return (column.cast(TEXT) if column.type == pa.string_view() else column).filter(keep)


def _clipped(text: str) -> str:
    text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:12]}...{text[-15:]}"
    return text if text.isprintable() else repr(text)
