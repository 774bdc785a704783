"""Excel workbooks, read by calamine."""

import datetime
import io
import re
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine

from kgfit.data.errors import ReadingError, some
from kgfit.data.labels import TEXT, chained
from kgfit.data.reading.files import DAMAGE, File
from kgfit.data.reading.formats import grid
from kgfit.data.reading.formats.layout import SAMPLE_LINES, layout_of
from kgfit.data.reading.headers import IsHeader
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.table import Table

_BYTES_A_CELL = 32  # calamine holds every cell between a sheet's corners, empty or not.
_CELL = re.compile(rb"""\br\s*=\s*["']([A-Za-z]{0,7})(\d{1,12})["']""")
_SHARED_CELL = re.compile(rb"""\bt\s*=\s*["']s["'][^<]{0,200}+<[^<>]{0,200}+>\s*(\d{1,12})""")


def workbook_table(file: File, is_header: IsHeader, options: TableOptions) -> Table:
    try:
        if file.data.startswith(b"PK"):
            _check_expansion(file)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        name, rows, unread = _chosen_sheet(workbook, file, options.sheet)
        is_own = workbook.workbook_properties.last_modified_by == "kgfit"
    except BaseException as error:
        # A panic in calamine reaches Python as a BaseException that cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not is_panic and not isinstance(error, (*DAMAGE, calamine.CalamineError)):
            raise
        raise ValueError(
            f"{file.name} cannot be read as an Excel workbook: {error}. Save it again as .xlsx or "
            "as CSV, without a password."
        ) from None
    source = file.source(f"Excel workbook, sheet {name!r}", unread=unread)
    columns = [chained([pa.array(column, TEXT)]) for column in zip(*rows, strict=True)]
    table = Table(columns, None, source, np.arange(1, len(rows) + 1))
    if rows and is_own and options.header is not False:
        return replace(grid.below_first_row(table), is_exact=True)
    sample = [[cell.strip() for cell in row] for row in rows[:SAMPLE_LINES]]
    layout = layout_of(sample, is_header, options.header).checked(file.name, "row")
    table = replace(table, columns=[pc.utf8_trim_whitespace(column) for column in columns])
    table = table.rows(np.arange(len(rows)) >= layout.start)
    # No separator can have strayed, so a note beside the table is a column like any other.
    return grid.without_escapes(grid.framed(table, layout, any_width=layout.has_header))


def _chosen_sheet(
    workbook: calamine.CalamineWorkbook, file: File, wanted: Any
) -> tuple[str, list[list[str]], tuple[str, ...]]:
    """The name and the cells of the wanted sheet or of the only table, and the other sheets."""
    names = [
        it.name for it in workbook.sheets_metadata if it.typ == calamine.SheetTypeEnum.WorkSheet
    ]

    def sheet(name: str) -> calamine.CalamineSheet:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)

    widths = {name: sheet(name).width for name in names if len(names) > 1}
    if wanted is None:
        found = [name for name in widths if widths[name] > 1] or names[:1]
    else:
        found = [name for name in names if name.lower() == str(wanted).lower()]
        found = found or [name for at, name in enumerate(names) if str(at) == str(wanted)]
    if len(found) != 1:
        problem = "several sheets with a table" if found else f"no sheet {wanted!r}"
        raise ReadingError(
            f"{file.name} has {problem}. Its sheets are {some(list(map(repr, names)))}.",
            {"To choose one, such as the first": {"sheet": (found or names)[0]}} if names else None,
        )
    cells = sheet(found[0]).to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[cell if type(cell) is str else _as_text(cell) for cell in row] for row in cells]
    return found[0], rows, tuple(name for name in widths if widths[name] and name != found[0])


def _as_text(cell: Any) -> str:
    """A cell as the sheet shows it. Excel stores every number as a float."""
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _check_expansion(file: File) -> None:
    """Adds up what the archive, the area of each sheet and its shared strings would take."""
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        file.check_size(sum(member.file_size for member in archive.infolist()))
        try:  # Reading checks those sizes. Any member may be named as a sheet.
            members = {member.filename: archive.read(member) for member in archive.infolist()}
        except ValueError as error:
            raise zipfile.BadZipFile(error) from None
    shared = b"".join(xml for name, xml in members.items() if "sharedstrings" in name.lower())
    sizes = np.array([*map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:]), 0])
    for xml in (xml for xml in members.values() if b"sheetData" in xml):
        cells = _CELL.findall(xml)
        height = max((int(row) for _, row in cells), default=0)
        last = max(
            {column.upper() for column, _ in cells}, key=lambda it: (len(it), it), default=b""
        )
        width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
        used = np.array(_SHARED_CELL.findall(xml), "S12").astype(np.int64).clip(max=len(sizes) - 1)
        file.check_size(height * width * _BYTES_A_CELL + int(sizes[used].sum()))
