"""Delimited text, parsed by Arrow into columns of trimmed, exact strings."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgfit.data.labels import TEXT
from kgfit.data.reading.files import LONGEST_LINE, check_lines
from kgfit.data.reading.layout import MOST_COLUMNS, SEPARATORS, IsHeader, find_layout
from kgfit.data.reading.table import Table

_LINE_END = re.compile(rb"\r\n?|\n")


def delimited_table(
    data: bytes, path: Path, is_header: IsHeader, separator: str | None, header: bool | None
) -> Table:
    check_lines(data, path)
    layout = find_layout(data, path.name, is_header, separator, header)
    separator = layout.separator
    source = {
        "name": path.name,
        "format": f"{SEPARATORS.get(separator, repr(separator))}-separated text",
        "header": layout.has_header,
        "skipped_lines": len(layout.titles),
    }
    if layout.start:
        data = data[
            next(itertools.islice(_LINE_END.finditer(data), layout.start - 1, None)).end() :
        ]
    if not data or data.isspace():
        return Table([], None, source)
    if separator == " " and (b"  " in data or b"\n " in data or data.startswith(b" ")):
        data = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?= )', rb"\1", data)
    quotes = b'"' in data
    if guarded := quotes and separator != "\t" and (b' "' in data or b'" ' in data):
        data = _guard_quotes(data, separator)
    parsed, numbers = _parse(data, separator, path)
    trim = pc.ascii_trim_whitespace if data.isascii() else pc.utf8_trim_whitespace
    columns = [trim(column).fill_null("") for column in parsed.columns]
    if guarded:
        columns = [pc.utf8_trim(column, "\0") for column in columns]
    elif quotes and separator == "\t":
        columns = [_unquoted(column) for column in columns]
    table = Table(columns, None, source, numbers + layout.start, "line").without_empty_rows()
    if quotes and separator != "\t":
        _refuse_open_quotes(table, separator)
    _refuse_long_rows(table, layout.width)
    if layout.titles == (str(len(table)),) and not layout.has_header:
        source["counted"] = True
    if separator == "|" and len(table) > 1 and _is_markdown_rule(table, 1):
        source["header"] = True
        return _with_header(table.rows(np.arange(len(table)) != 1))
    return _with_header(table) if layout.has_header and len(table) else table


def _parse(data: bytes, separator: str, path: Path) -> tuple[pa.Table, np.ndarray]:
    """Every row and its number. Arrow takes one width at a time, so other widths are set aside."""
    aside: dict[int, list[tuple[int, str]]] = defaultdict(list)
    skipped = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row.number - 1)
        if not row.text.lstrip().startswith("#"):
            aside[row.actual_columns].append((row.number, row.text))
        return "skip"

    def read(text: bytes, width: int) -> pa.Table:
        names = [str(position) for position in range(width)]
        quoted = separator != "\t" and b'"' in text
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(text),
                # Rows are numbered only on one thread.
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=2 * LONGEST_LINE
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT), check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            raise ValueError(f"{path} cannot be parsed. Is a quote left open? {error}") from None

    first_line = _LINE_END.split(data[: 2 * LONGEST_LINE], maxsplit=1)[0]
    width = re.sub(rb'"[^"\t]*"', b"", first_line).count(separator.encode()) + 1
    _check_width(width, data, path)
    table = read(data, width)
    numbers = np.delete(np.arange(1, len(table) + len(skipped) + 1), skipped)
    if not aside:
        return table, numbers
    _check_width(max(aside), data, path)
    groups = list(aside.items())
    tables = [read("\n".join(text for _, text in rows).encode() + b"\n", n) for n, rows in groups]
    numbers = np.concatenate([numbers, *([number for number, _ in rows] for _, rows in groups)])
    order = np.argsort(numbers)
    return pa.concat_tables([table, *tables], promote_options="default").take(order), numbers[order]


def _check_width(width: int, data: bytes, path: Path) -> None:
    """Every row is padded to the widest, which must not make a small file a huge table."""
    if width > MOST_COLUMNS:
        raise ValueError(f"{path} has a row of {width:,} cells; the limit is {MOST_COLUMNS:,}.")
    if width > 20 and width * max(map(data.count, (b"\n", b"\r"))) > 20 * len(data) + 1_000_000:
        raise ValueError(f"{path} has a row of {width:,} cells, far more than its other rows.")


def _guard_quotes(data: bytes, separator: str) -> bytes:
    """Lets a quote open after spaces, and puts zero bytes around what must not be trimmed.

    A quote that does not enclose its cell, as in `"Big" Ben`, is part of the label.
    """
    edge, pad = re.escape(separator.encode()) + rb"\r\n", b"" if separator == " " else b" *+"
    cell = rb'(?<![^%s])%s"(?:((?:[^"]++|"")*+)"%s(?![^%s]))?' % (edge, pad, pad, edge)
    return re.sub(cell, lambda it: b'\0"' if it[1] is None else b'"\0%s\0"' % it[1], data)


def _unquoted(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Between tabs, quotes count only around a whole cell, as spreadsheets write them."""
    inner = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(column, '^"([^"]|"")*"$'), inner, column)


def _refuse_open_quotes(table: Table, separator: str) -> None:
    """A quoted cell may span lines, but one that holds whole rows has lost its closing quote."""
    mark = f"\\x{ord(separator):02x}"
    swallowed = f"[\r\n](?:[^{mark}\r\n]*{mark}){{{min(max(len(table.columns) - 1, 1), 1000)}}}"
    for column in table.columns:
        if (row := pc.index(pc.match_substring_regex(column, swallowed), True).as_py()) >= 0:
            raise ValueError(f"{table.where(row)}: a quote opens and is not closed on its line.")


def _refuse_long_rows(table: Table, width: int) -> None:
    """Cells beyond the usual width come from a stray separator."""
    for position in range(width, len(table.columns)):
        filled = table.values(position).is_valid()
        if (row := pc.index(filled, True).as_py()) >= 0:
            raise ValueError(
                f"{table.where(row)} has more than {width} cells: "
                f"{table.values(position)[row].as_py()!r:.60} is left over. "
                "Put quotes around a label that holds the separator."
            )


def _is_markdown_rule(table: Table, row: int) -> bool:
    return all(re.fullmatch(":?(--+)?:?", column[row].as_py() or "") for column in table.columns)


def _with_header(table: Table) -> Table:
    """Takes off the header, and its repeats in files that were joined end to end."""
    header = [table.values(at)[0].as_py() or "" for at in range(len(table.columns))]
    repeats = np.ones(len(table), bool)
    for position, name in enumerate(header):
        if name:
            repeats &= pc.equal(table.columns[position], name).fill_null(False).to_numpy()
    if repeats[1:].any() and max(map(len, header)) > 1:
        return replace(table.rows(~repeats), header=header)
    columns = [column[1:] for column in table.columns]
    assert table.numbers is not None
    return replace(table, columns=columns, numbers=table.numbers[1:], header=header)
