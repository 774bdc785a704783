"""Cells in columns, before anything is known of what they mean."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import TEXT, to_arrow, to_labels


@dataclass(frozen=True)
class Table:
    """Columns with their header, if any, and with what a message needs to point at a cell."""

    columns: list[Any]
    header: list[str] | None = None
    source: dict[str, Any] = field(default_factory=dict)  # Empty for a table in memory.
    numbers: np.ndarray | None = None  # The line or row, from 1, that each row came from.
    unit: str = "row"

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def name(self) -> str:
        return self.source.get("name", "The table")

    def title(self, position: int) -> str | int:
        """A column's name, or else its position."""
        return (self.header[position] if self.header else "") or position

    def number(self, row: int) -> int:
        return row + 1 if self.numbers is None else int(self.numbers[row])

    def where(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.number(row)}"

    def values(self, position: int) -> pa.ChunkedArray:
        """A column as Arrow, with null for an empty cell."""
        column = to_arrow(self.columns[position])
        column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
        if column.type in (pa.string(), pa.string_view(), TEXT):
            column = column.cast(TEXT)
            if pc.any(empty := pc.equal(pc.binary_length(column), 0)).as_py():
                column = pc.if_else(empty, None, column)
        return column

    def labels(self, position: int) -> pa.ChunkedArray:
        what = f"the column {self.title(position)!r} of {self.source.get('name', 'the table')}"
        return to_labels(self.values(position), what)

    def filled(self) -> list[int]:
        """The positions of the columns that are not wholly empty."""
        return [at for at in range(len(self.columns)) if self.values(at).null_count < len(self)]

    def rows(self, keep: np.ndarray) -> Table:
        """The rows that a mask selects."""
        if keep.all():
            return self
        numbers = np.arange(1, len(self) + 1) if self.numbers is None else self.numbers
        columns = [self.values(at).filter(keep) for at in range(len(self.columns))]
        return replace(self, columns=columns, numbers=numbers[keep])

    def without_empty_rows(self) -> Table:
        keep = np.zeros(len(self), bool)
        for position in range(len(self.columns)):
            if not keep.all():
                keep |= self.values(position).is_valid().to_numpy()
        return self.rows(keep)


def from_memory(data: Any) -> Table:
    """A pandas, Polars or Arrow table, a mapping of columns, or rows as sequences or mappings."""
    if isinstance(data, pa.Table | pa.RecordBatch):
        return Table(data.columns, data.column_names)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        names = list(data.columns)
        columns = [data.iloc[:, position] for position in range(len(names))]
        return Table(columns, None if names == list(range(len(names))) else list(map(str, names)))
    if hasattr(data, "get_columns"):
        return Table(data.get_columns(), data.columns)
    if isinstance(data, Mapping):
        sizes = {len(cells) if _is_row(cells) else None for cells in data.values()}
        if len(sizes) > 1 or None in sizes:
            raise ValueError("A mapping must hold columns of equal length, one a role.")
        return Table(list(data.values()), list(map(str, data)))
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return Table([cells.tolist() if data.dtype.kind == "U" else cells for cells in data.T])
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise ValueError(f"Expected rows, a table or a path; got {data!r:.80}.")
    return _from_rows(list(data))


def _from_rows(rows: list) -> Table:
    kinds = set(map(type, rows))
    if rows and all(issubclass(kind, Mapping) for kind in kinds):
        names = list(dict.fromkeys(name for row in rows for name in row))
        return Table([[row.get(name) for row in rows] for name in names], list(map(str, names)))
    if not kinds <= {tuple, list}:
        for number, row in enumerate(rows, 1):
            if not _is_row(row):
                raise ValueError(
                    f"Row {number} is {row!r:.80}, not a row of cells. "
                    "Give a list of rows, even for one: [(head, relation, tail)]."
                )
    if len(widths := set(map(len, rows)) - {0}) > 1:
        expected = len(next(row for row in rows if len(row)))
        number = next(at for at, row in enumerate(rows, 1) if len(row) not in (0, expected))
        raise ValueError(f"Row {number} has {len(rows[number - 1])} cells, not {expected}.")
    width = max(widths, default=0)
    if width > max(len(rows), 100):
        raise ValueError(f"Got {len(rows)} rows of {width:,} cells. Give one row for each fact.")
    return Table([[row[at] if len(row) else None for row in rows] for at in range(width)])


def _is_row(value: Any) -> bool:
    if hasattr(value, "__array__"):
        return np.ndim(value) > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
