"""How rows of text are laid out, judged from the first of them: separator, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kgfit.data.errors import ReadingError
from kgfit.data.reading.files import File
from kgfit.data.reading.headers import IsHeader, known_roles
from kgfit.data.reading.options import TableOptions

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
MOST_COLUMNS = 10_000
SAMPLE_LINES = 200

_SAMPLE_BYTES = 1 << 18


@dataclass(frozen=True)
class Layout:
    start: int  # The first line of the table, from 0.
    has_header: bool
    width: int  # The usual number of cells in a row,
    agreement: float  # and the share of rows that have it.
    titles: tuple[str, ...]
    first_rows: list[list[str]]
    doubt: int | None = None  # A line that looks like a header, below lines that look like facts.
    separator: str = ""

    def checked(self, name: str, unit: str) -> Layout:
        """The layout, unless it is in doubt or past the limit."""
        if self.doubt is not None:
            raise ReadingError(
                f"{name}, {unit} {self.doubt + 1} looks like a header, but the {unit}s above it "
                "look like data.",
                {"To skip them": {"header": True}, "If it is data too": {"header": False}},
                self.shown(name),
            )
        if self.width > MOST_COLUMNS:
            raise ValueError(f"{name} has {self.width:,} columns; the limit is {MOST_COLUMNS:,}.")
        return self

    def shown(self, name: str) -> str:
        rows = (" | ".join(f"{cell!r:.30}" for cell in row[:12]) for row in self.first_rows)
        return "\n  ".join([f"{name}, as read:", *rows])


def find_layout(file: File, is_header: IsHeader, options: TableOptions) -> Layout:
    """The layout under the given one-character separator, or under the one that fits best."""
    lines = [line.decode(errors="ignore") for line in file.data[:_SAMPLE_BYTES].splitlines()]
    layouts = []
    for separator in SEPARATORS if options.separator is None else [options.separator]:
        rows = [_cells(line, separator) for line in lines[:SAMPLE_LINES]]
        comments = {at for at in range(len(rows)) if re.match(r"#+\s(?<!\t)", lines[at])}
        layout = layout_of(rows, is_header, options.header, comments)
        # No label holds a tab, so rows that all have some are split by them, however many.
        if separator == "\t" and sum(len(row) > 1 for row in rows) > 0.9 * sum(map(any, rows)):
            layout = replace(layout, agreement=max(layout.agreement, 0.5))
        layouts.append(replace(layout, separator=separator))
    best, *others = sorted(layouts, key=_merit, reverse=True)
    rivals = [other for other in others if _merit(other) == _merit(best) and other.width > 2]
    if rivals and not best.has_header and best.separator != "\t":
        raise ReadingError(
            f"{file.name} could be separated by {best.separator!r} or by {rivals[0].separator!r}.",
            {f"For {it.separator!r}": {"separator": it.separator} for it in (best, rivals[0])},
            best.shown(file.name),
        )
    return best.checked(file.name, "line")


def _merit(layout: Layout) -> tuple:
    """Labels hardly ever hold tabs and often hold spaces, whatever the counts say."""
    splits = layout.width > 1 and layout.agreement >= 0.5
    tab, space = layout.separator == "\t", layout.separator == " "
    wide = layout.width > 2
    plain = not space and (wide or layout.agreement == 1)
    return splits, tab and wide, plain, layout.has_header, wide, layout.agreement, tab


def layout_of(
    sample: list[list[str]],
    is_header: IsHeader,
    header: bool | None,
    comments: set[int] | None = None,
) -> Layout:
    """The layout of rows of trimmed cells, of which `comments` are those that start with `# `."""
    rows = {at: cells for at, cells in enumerate(sample) if any(cells)}
    filled = {at: sum(map(bool, cells)) for at, cells in rows.items()}
    if comments is None:
        comments = {at for at, cells in rows.items() if re.match("#+ ", cells[0])}
    start = next((at for at in rows if filled[at] > 1 and at not in comments), min(rows, default=0))
    doubt = None
    found = None if header is False else _header(rows, start, comments, is_header)
    if found is not None:
        above = [at for at in rows if at < found and at not in comments]
        alike = [at for at in above if filled[at] == filled[found]]
        set_apart = found - 1 not in rows and len(alike) <= 3
        doubt, start = found if alike and not set_apart and not header else None, found
    widths = Counter(
        _width(rows[at]) for at in rows if at == start or (at > start and at not in comments)
    )
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 1))
    agreement = count / max(widths.total(), 1)
    if has_header := found is not None or (bool(header) and bool(rows)):
        width, agreement = _width(rows[start]), 1.0 if found is not None else agreement
    if found is None:  # Under the wrong separator, most of a file would pass for its title.
        agreement *= min(1.0, 2 * widths.total() / max(len(rows.keys() - comments), 1))
    titles = tuple(next(filter(None, rows[at])) for at in rows if at < start)
    return Layout(start, has_header, width, agreement, titles, list(rows.values())[:5], doubt)


def _header(
    rows: dict[int, list[str]], start: int, comments: set[int], is_header: IsHeader
) -> int | None:
    """The line that names the columns, among the first 30."""
    if start in rows and _is_numbering(rows[start], [it for at, it in rows.items() if at > start]):
        return start
    # Single letters, as in `s p o`, are a header only on top: further down they are labels.
    found = [at for at in list(rows)[:30] if at <= start or max(map(len, rows[at])) > 1]
    found = [at for at in found if at <= start or at not in comments]
    found = [at for at in found if sum(map(bool, rows[at])) > 1 and is_header(rows[at])]
    found = [at for at in found if not _is_fact(rows[at], rows.values())]
    if not found:
        return None
    first = start if start in found else found[0]
    # A word that makes several rows pass for a header, such as `relation`, is a label.
    alike = {
        tuple(rows[at]) for at in found if at not in comments and set(rows[at]) & set(rows[first])
    }
    return None if len(alike) > 2 and None in known_roles(rows[first]) else first


def _is_fact(cells: list[str], rows: Iterable[list[str]]) -> bool:
    """`node1, knows, node2` names no relation, and is a fact where other rows share its labels."""
    head, relation, tail = known_roles(cells)
    if len(cells) != 3 or relation is not None or head is None or tail is None:
        return False
    return any(row != cells and not set(cells).isdisjoint(row) for row in rows)


def _is_numbering(first: list[str], others: list[list[str]]) -> bool:
    """pandas writes unnamed columns under 0, 1, 2. Above more numbers, that may be a fact."""
    named = [cell for cell in first if cell]
    if len(named) < 2 or named != [str(position) for position in range(len(named))]:
        return False
    columns = [at for at, cell in enumerate(first) if cell]
    has_index = not first[0] and any(row[0] for row in others)
    return has_index or (
        bool(others)
        and any(not any(row[at].isdecimal() for row in others if at < len(row)) for at in columns)
    )


def _cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    if separator == "\t":
        return [cell.strip().strip('"') for cell in line.split("\t")]
    cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _width(cells: list[str]) -> int:
    return max(at for at, cell in enumerate(cells, 1) if cell)
