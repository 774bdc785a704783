"""Tables and rows that are already in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.reading.table import Table
from kgfit.data.source import Source

_TABLE = Source(format="table")
_MOST_PADDING = 50  # Cells of a table for each that its records hold.


def from_memory(data: Any) -> Table:
    """A pandas, Polars or Arrow table, a mapping of columns, or rows as sequences or mappings."""
    if isinstance(data, pa.Table | pa.RecordBatch):
        return Table(data.columns, data.column_names, _TABLE)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        names = list(data.columns)
        columns = [data.iloc[:, position] for position in range(len(names))]
        is_unnamed = names == list(range(len(names)))
        return Table(columns, None if is_unnamed else list(map(str, names)), _TABLE)
    if hasattr(data, "get_columns"):
        return Table(data.get_columns(), data.columns, _TABLE)
    if isinstance(data, Mapping):
        sizes = {len(cells) if _is_row(cells) else None for cells in data.values()}
        if len(sizes) > 1 or None in sizes:
            raise ValueError("A mapping must hold columns of equal length, one a role.")
        return Table(list(data.values()), list(map(str, data)), _TABLE)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return Table([cells.tolist() if data.dtype.kind == "U" else cells for cells in data.T])
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise ValueError(f"Expected rows, a table or a path; got {data!r:.80}.")
    return _from_rows(list(data))


def from_records(records: Sequence[Mapping]) -> Table:
    """A column for each key that any record has."""
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) * len(records) > _MOST_PADDING * sum(map(len, records)) + 1_000_000:
        raise ValueError(f"The records have {len(names):,} different keys, so they are no table.")
    columns = [[record.get(name) for record in records] for name in names]
    return Table(columns, list(map(str, names)), _TABLE)


def _from_rows(rows: list) -> Table:
    kinds = set(map(type, rows))
    if rows and all(issubclass(kind, Mapping) for kind in kinds):
        return from_records(rows)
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
