"""How a delimited file is laid out, judged from its first lines: separator, title and header."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
MOST_COLUMNS = 10_000

IsHeader = Callable[[list[str]], bool]

_SAMPLE_LINES, _SAMPLE_BYTES = 200, 1 << 18


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # The first line of the table, from 0.
    has_header: bool
    width: int  # The usual number of cells in a row,
    agreement: float  # and the share of rows that have it.
    titles: tuple[str, ...]
    doubt: int | None = None  # A line that looks like a header, below lines that look like facts.


def find_layout(
    data: bytes, name: str, is_header: IsHeader, separator: str | None, header: bool | None
) -> Layout:
    """The layout under the given separator, or under the one that fits best."""
    lines = [line.decode(errors="ignore") for line in data[:_SAMPLE_BYTES].splitlines()]
    lines = lines[:_SAMPLE_LINES]
    candidates = SEPARATORS if separator is None else [_checked(separator)]
    layouts = [_under(lines, candidate, is_header, header) for candidate in candidates]
    best, *others = sorted(layouts, key=_merit, reverse=True)
    rivals = [other for other in others if _merit(other) == _merit(best) and other.width > 2]
    if rivals and not best.has_header and best.separator != "\t":
        raise ValueError(
            f"{name} could be separated by {best.separator!r} or by {rivals[0].separator!r}. "
            f"Choose one: separator={best.separator!r}."
        )
    if best.doubt is not None:
        raise ValueError(
            f"{name}, line {best.doubt + 1} looks like a header, but the lines above it look like "
            "data. Pass header=True to skip them, or header=False if it is data too."
        )
    if best.width > MOST_COLUMNS:
        raise ValueError(f"{name} has {best.width:,} columns; the limit is {MOST_COLUMNS:,}.")
    return best


def _checked(separator: str) -> str:
    spelled = {word: mark for mark, word in SEPARATORS.items()} | {"\\t": "\t"}
    mark = spelled.get(separator, separator)
    if not isinstance(mark, str) or len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise ValueError(f"separator must be one ASCII character, such as ';'; got {separator!r}.")
    return mark


def _merit(layout: Layout) -> tuple:
    """Labels hardly ever hold tabs and often hold spaces, whatever the counts say."""
    splits = layout.width > 1 and layout.agreement >= 0.5
    tab, space = layout.separator == "\t", layout.separator == " "
    wide = layout.width > 2
    plain = not space and (wide or layout.agreement == 1)
    return splits, tab and wide, plain, layout.has_header, wide, layout.agreement, tab


def _under(lines: list[str], separator: str, is_header: IsHeader, header: bool | None) -> Layout:
    rows = {at: cells for at, line in enumerate(lines) if any(cells := _cells(line, separator))}
    filled = {at: sum(map(bool, cells)) for at, cells in rows.items()}
    comments = {at for at in rows if re.match(r"#+\s(?<!\t)", lines[at])}
    start = next((at for at in rows if filled[at] > 1 and at not in comments), min(rows, default=0))
    doubt = None
    # Single letters, as in `s p o`, are a header only on top: further down they are labels.
    headers = (at for at in list(rows)[:30] if at <= start or max(map(len, rows[at])) > 1)
    headers = (at for at in headers if filled[at] > 1 and is_header(rows[at]))
    found = None if header is False else next(headers, None)
    if found is not None:
        above = [at for at in rows if at < found and at not in comments]
        alike = [at for at in above if filled[at] == filled[found]]
        set_apart = found - 1 not in rows and len(alike) <= 3
        doubt, start = found if alike and not set_apart and not header else None, found
    widths = Counter(_width(cells) for at, cells in rows.items() if at >= start)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 1))
    agreement = count / max(widths.total(), 1)
    if has_header := found is not None or (bool(header) and bool(rows)):
        width, agreement = _width(rows[start]), 1.0 if found is not None else agreement
    if found is None:  # Under the wrong separator, most of a file would pass for its title.
        agreement *= min(1.0, 2 * widths.total() / max(len(rows.keys() - comments), 1))
    titles = tuple(next(filter(None, rows[at])) for at in rows if at < start)
    return Layout(separator, start, has_header, width, agreement, titles, doubt)


def _cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    if separator == "\t":
        return [cell.strip().strip('"') for cell in line.split("\t")]
    cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _width(cells: list[str]) -> int:
    return max(at for at, cell in enumerate(cells, 1) if cell)
