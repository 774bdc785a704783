"""Delimited text, parsed by Arrow into columns of trimmed, exact strings."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgfit.data.labels import TEXT
from kgfit.data.reading.files import File
from kgfit.data.reading.formats import grid, rdf
from kgfit.data.reading.formats.layout import MOST_COLUMNS, SEPARATORS, Layout, find_layout
from kgfit.data.reading.headers import ROLES, IsHeader, is_kgfit_header
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.table import BadRow, Table

LONGEST_LINE = 4 << 20

_LINE_END = re.compile(rb"\r\n?|\n")
_QUOTED = rb'"(?:[^"]++|"")*+"'


def own_table(file: File, options: TableOptions) -> Table | None:
    """A CSV file as kgfit writes it, with nothing trimmed or doubted; None for any other."""
    first = re.match(rb"([\w,]{1,2000})\r?\n", file.data)
    header = first[1].decode().split(",") if first else []
    if not first or not is_kgfit_header(header) or options.header is False:
        return None
    cells = [_QUOTED if name in ROLES else rb"(?:%s|[-+.\w]*+)" % _QUOTED for name in header]
    if not re.compile(rb"(?:%s\r?\n)++" % b",".join(cells)).fullmatch(file.data, first.end()):
        return None
    table = _Parser(file, ",", len(header)).table(file.data, 0)
    return replace(grid.without_escapes(grid.below_first_row(table)), is_exact=True)


def delimited_table(file: File, is_header: IsHeader, options: TableOptions) -> Table:
    _check_lines(file)
    shown = None
    if options.separator is not None:
        shown = _separator(options.separator)
        file, options = _by_one_character(file, shown, options)
    layout = find_layout(file, is_header, options)
    data = file.data
    if layout.start:
        data = data[
            next(itertools.islice(_LINE_END.finditer(data), layout.start - 1, None)).end() :
        ]
    if not data or data.isspace():
        return Table([], None, file.source("text"))
    if layout.separator == " " and (b"  " in data or b"\n " in data or data.startswith(b" ")):
        data = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?= )', rb"\1", data)
    is_kgtk = layout.separator == "\t" and {b"node1", b"label", b"node2"} <= set(
        _first_line(data).split(b"\t")
    )
    table = _cells(file, data, layout, keeps_quotes=is_kgtk)
    if layout.separator == "|" and len(table) > 1 and _is_markdown_rule(table, 1):
        table, layout = table.rows(np.arange(len(table)) != 1), replace(layout, has_header=True)
    quoted = re.findall(rb'(?m)^"(#+ (?:[^"]++|"")*+)"', data) if b'"#' in data else []
    table = grid.framed(table, layout, [cell.decode().replace('""', '"') for cell in quoted])
    if shown is not None and shown != layout.separator:
        table = table.described(format=f"{shown!r}-separated text")
    if is_kgtk and table.header:
        return replace(table, notation="KGTK").described(format="KGTK")
    if layout.separator == "\t" and table.header and all(name[:1] == "?" for name in table.header):
        return rdf.as_results(table, file)
    return grid.without_escapes(table)


def _cells(file: File, data: bytes, layout: Layout, keeps_quotes: bool) -> Table:
    """Every line from the table's start as a row of trimmed cells."""
    separator, parser = layout.separator, _Parser(file, layout.separator, layout.width)
    quotes = b'"' in data
    guarded = quotes and separator != "\t" and (b' "' in data or b'" ' in data)

    def parsed(text: bytes) -> Table:
        return parser.table(_guard_quotes(text, separator) if guarded else text, layout.start)

    table = parsed(data)
    if quotes and separator != "\t" and _swallows_rows(table, data, separator):
        data, unparsed = _without_open_quotes(data, separator, layout.start)
        table = replace(parsed(data), unparsed=unparsed)
    trim = pc.ascii_trim_whitespace if data.isascii() else pc.utf8_trim_whitespace
    columns = [trim(column).fill_null("") for column in table.columns]
    if guarded:
        columns = [pc.utf8_trim(column, "\0") for column in columns]
    elif quotes and separator == "\t" and not keeps_quotes and data[:1] != b"?":
        columns = [_unquoted(column) for column in columns]
    return replace(table, columns=columns).without_empty_rows()


class _Parser:
    """Arrow takes one width at a time, so rows of other widths are set aside and read after."""

    def __init__(self, file: File, separator: str, usual_width: int) -> None:
        self._file, self._separator, self._usual_width = file, separator, usual_width

    def table(self, data: bytes, lines_above: int) -> Table:
        """Every row that is no comment, with its line."""
        aside: dict[int, list[tuple[int, str]]] = defaultdict(list)
        skipped = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            skipped.append(row.number - 1)
            # `#tag` may start a fact that only lacks the last, unused cells.
            may_be_fact = 3 <= row.actual_columns < row.expected_columns
            if not re.match(r"\s*#+\s" if may_be_fact else r"\s*#", row.text):
                aside[row.actual_columns].append((row.number, row.text))
            return "skip"

        width = re.sub(rb'"[^"\t]*"', b"", _first_line(data)).count(self._separator.encode()) + 1
        self._check_width(width, data)
        tables = [self._read(data, width, set_aside)]
        numbers = np.delete(np.arange(1, len(tables[0]) + len(skipped) + 1), skipped)
        comments = len(skipped) - sum(map(len, aside.values()))
        for other_width, rows in aside.items():
            self._check_width(other_width, b"")
            text = "\n".join(text for _, text in rows).encode() + b"\n"
            tables.append(self._read(text, other_width))
        table = tables[0]
        if aside:
            numbers = np.concatenate(
                [numbers, *([it for it, _ in rows] for rows in aside.values())]
            )
            order = np.argsort(numbers)
            table = pa.concat_tables(map(self._narrowed, tables), promote_options="default")
            table, numbers = table.take(order), numbers[order]
        if self._has_quotes(data) and data.count(b"\n") > len(numbers) + comments:
            breaks = sum(
                pc.count_substring(it, "\n").fill_null(0).to_numpy() for it in table.columns
            )
            numbers = numbers + np.cumsum(breaks) - breaks
        name = SEPARATORS.get(self._separator, repr(self._separator))
        source = self._file.source(f"{name}-separated text", unit="line", comments=comments)
        return Table(table.columns, None, source, numbers + lines_above)

    def _has_quotes(self, data: bytes) -> bool:
        return self._separator != "\t" and b'"' in data

    def _read(self, text: bytes, width: int, set_aside: Any = None) -> pa.Table:
        names, quoted = [str(position) for position in range(width)], self._has_quotes(text)
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(text),
                # Rows are numbered only on one thread.
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=2 * LONGEST_LINE
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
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
            raise ValueError(
                f"{self._file.name} cannot be parsed. Is a quote left open? {error!s:.200}"
            ) from None

    def _narrowed(self, table: pa.Table) -> pa.Table:
        """Keeps only the first cell beyond the usual width, so that the other rows stay narrow."""
        width = self._usual_width
        if table.num_columns <= width + 1:
            return table
        beyond = [
            pc.if_else(pc.match_substring_regex(it, r"^[\s\0]*$"), None, it)
            for it in table.columns[width:]
        ]
        return table.select(range(width)).append_column(str(width), pc.coalesce(*beyond))

    def _check_width(self, width: int, data: bytes) -> None:
        """Every row is padded to the first, which must not make a small file a huge table."""
        name = self._file.name
        if width > MOST_COLUMNS:
            raise ValueError(f"{name} has a row of {width:,} cells; the limit is {MOST_COLUMNS:,}.")
        width = max(width, self._usual_width)
        if width > 20 and width * max(map(data.count, (b"\n", b"\r"))) > 20 * len(data) + 1_000_000:
            raise ValueError(f"{name} has a row of {width:,} cells, far more than its other rows.")


def _check_lines(file: File) -> None:
    """Refuses a line so long that the file cannot be a table."""
    for start in range(0, len(file.data) - LONGEST_LINE, LONGEST_LINE):
        if all(file.data.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            raise ValueError(f"{file.name} has a line over the limit of {LONGEST_LINE >> 20} MiB.")


def _first_line(data: bytes) -> bytes:
    end = _LINE_END.search(data)
    return data[: end.start()] if end else data


def _separator(given: Any) -> str:
    spelled = {word: mark for mark, word in SEPARATORS.items()} | {"\\t": "\t"}
    if not isinstance(given, str) or not given or re.search('["\r\n\0]', given):
        raise ValueError(f"The separator must be text such as ';' or '::'; got {given!r}.")
    return spelled.get(given, given)


def _by_one_character(
    file: File, separator: str, options: TableOptions
) -> tuple[File, TableOptions]:
    """Arrow splits at one ASCII character, which so takes the place of any other separator."""
    if len(separator.encode()) > 1:
        unused = next((mark for mark in "\t\1\2\3" if mark.encode() not in file.data), None)
        if unused is None:
            raise ValueError(f"{file.name} holds control characters, so it is hardly text.")
        file = replace(file, data=file.data.replace(separator.encode(), unused.encode()))
        separator = unused
    return file, replace(options, separator=separator)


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


def _swallows_rows(table: Table, data: bytes, separator: str) -> bool:
    """A quoted cell may span lines, but one that holds whole rows has lost its closing quote."""
    mark = f"\\x{ord(separator):02x}"
    count = min(max(len(table.columns) - 1, 1), 1000)

    def has_line(cell: str) -> bool:
        pattern = f"[\r\n](?:{cell}){{{count}}}"
        return any(pc.any(pc.match_substring_regex(it, pattern)).as_py() for it in table.columns)

    if not has_line(f"[^{mark}\r\n]*{mark}"):
        return False
    # Where every quote is closed, lines of prose are told from rows by the space after a comma.
    edge = re.escape(separator.encode()) + rb"\r\n"
    cells = rb'(?:(?: *+%s *+|(?! *")[^%s]*+)(?:[%s]|\Z))*+' % (_QUOTED, edge, edge)
    return not re.fullmatch(cells, data) or has_line(f"[^{mark}\r\n]*{mark}[^ {mark}]")


def _without_open_quotes(
    data: bytes, separator: str, lines_above: int
) -> tuple[bytes, tuple[BadRow, ...]]:
    """The text with the lines emptied on which a quote opens and is not closed."""
    mark = re.escape(separator.encode())
    is_open = re.compile(
        rb'(?:(?: *+%s|(?! *"))[^%s]*+%s)*+ *+"(?:[^"]++|"")*+' % (_QUOTED, mark, mark)
    )
    lines, unparsed = data.splitlines(), []
    for at, line in enumerate(lines):
        if is_open.fullmatch(line):
            lines[at], number = b"", at + lines_above + 1
            unparsed.append(BadRow(number, f"line {number}: a quote opens and is not closed"))
    return b"\n".join(lines) + b"\n", tuple(unparsed)


def _is_markdown_rule(table: Table, row: int) -> bool:
    return all(re.fullmatch(":?(--+)?:?", column[row].as_py() or "") for column in table.columns)
