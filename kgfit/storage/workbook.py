"""A table as an Excel workbook of one sheet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

# Excel's limits. The header takes one of its rows.
MOST_ROWS, MOST_CHARACTERS = 2**20 - 1, 2**15 - 1
_WAY_OUT = "Write .csv or .parquet instead."


def check_limits(table: pa.Table) -> None:
    """Refuses a table that Excel would cut short."""
    if len(table) > MOST_ROWS:
        raise ValueError(
            f"An Excel sheet holds {MOST_ROWS:,} rows under its header, but there are "
            f"{len(table):,}. {_WAY_OUT}"
        )
    for column in table.columns:
        if column.type not in (pa.string(), pa.large_string()):
            continue
        # Excel counts in UTF-16, where an emoji is two characters.
        lengths = pc.add(
            pc.utf8_length(column), pc.count_substring_regex(column, r"[^\x00-\x{ffff}]")
        )
        if (longest := pc.max(lengths).as_py() or 0) > MOST_CHARACTERS:
            text = column[pc.index(lengths, longest).as_py()].as_py()
            raise ValueError(
                f"An Excel cell holds {MOST_CHARACTERS:,} characters, but the one that starts "
                f"{text[:30]!r} has {longest:,}. {_WAY_OUT}"
            )


def write(titles: Sequence[str], rows: Iterable[Sequence[Any]], path: Path) -> None:
    """Writes a string as text, which Excel takes for no formula, number, date or link."""
    options = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        book.set_properties({"author": "kgfit"})  # Tells the reader to trim no cell.
        sheet = book.add_worksheet()
        # The text format keeps `007` as it is even once the user has edited the cell.
        text = book.add_format({"num_format": "@"})
        sheet.set_column(0, len(titles) - 1, 18)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, titles, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            for position, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(number, position, cell, text)
                else:
                    sheet.write(number, position, cell)
