"""A table as CSV, JSON, Parquet or a workbook. In each, a label stays text and reads back."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from kgfit.data.escaping import escaped

SUFFIXES = (".csv", ".xlsx", ".json", ".parquet")


def write(table: pa.Table, path: Path) -> None:
    """Writes `table` in the format that the name ends in."""
    if path.suffix == ".parquet":
        import pyarrow.parquet as pq

        pq.write_table(table, path)
    elif path.suffix == ".xlsx":
        from kgfit.storage import workbook

        workbook.check_limits(table)
        workbook.write(table.column_names, _rows(table), path)
    elif path.suffix == ".json":
        with path.open("w", encoding="utf-8", newline="") as file:
            write_json(table, file)
    else:
        # Without the byte-order mark, Excel reads the file in the system's old code page.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            write_csv(table, file)


def write_json(table: pa.Table, file: TextIO) -> None:
    """An array of objects, one a line."""
    titles = table.column_names
    file.write("[")
    for number, row in enumerate(_rows(table)):
        file.write(f"{',' * bool(number)}\n  {json.dumps(dict(zip(titles, row, strict=True)))}")
    file.write("\n]\n")


def write_csv(table: pa.Table, file: TextIO) -> None:
    """Rows in which no cell is a formula to a spreadsheet."""
    file.write(",".join(table.column_names) + "\n")
    # All text is quoted: a spreadsheet that splits at semicolons would otherwise start a cell.
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in _rows(table):
        writer.writerow([escaped(cell) if isinstance(cell, str) else cell for cell in row])


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    """Each row, with a float32 in its own few digits rather than a float64's seventeen."""
    for batch in table.to_batches(max_chunksize=10_000):
        columns = [
            column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column
            for column in batch.columns
        ]
        yield from zip(*(column.to_pylist() for column in columns), strict=True)
