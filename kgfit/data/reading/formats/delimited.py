"""Delimited text, parsed by Arrow into columns of trimmed, exact strings."""

import itertools
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.reading.files import File
from kgfit.data.reading.formats import grid, rdf
from kgfit.data.reading.formats.arrow_csv import LINE_END, Parser, check_lines, first_line
from kgfit.data.reading.formats.layout import SEPARATORS, Layout, find_layout
from kgfit.data.reading.headers import ROLES, IsHeader, is_kgfit_header
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.table import BadRow, Table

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
    table = Parser(file, ",", len(header)).table(file.data, 0)
    return replace(grid.without_escapes(grid.below_first_row(table)), is_exact=True)


def delimited_table(file: File, is_header: IsHeader, options: TableOptions) -> Table:
    check_lines(file)
    shown = None
    if options.separator is not None:
        shown = _separator(options.separator)
        file, options = _by_one_character(file, shown, options)
    layout = find_layout(file, is_header, options)
    data = file.data
    if layout.start:
        data = data[next(itertools.islice(LINE_END.finditer(data), layout.start - 1, None)).end() :]
    if not data or data.isspace():
        return Table([], None, file.source("text"))
    if layout.separator == " " and (b"  " in data or b"\n " in data or data.startswith(b" ")):
        data = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?= )', rb"\1", data)
    is_kgtk = layout.separator == "\t" and {b"node1", b"label", b"node2"} <= set(
        first_line(data).split(b"\t")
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
    separator, parser = layout.separator, Parser(file, layout.separator, layout.width)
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
