"""Rows of text cells, from a delimited file or a sheet: their header, comments and stray cells."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.escaping import unescaped
from kgfit.data.labels import TEXT, chained, is_true
from kgfit.data.reading.formats.layout import Layout
from kgfit.data.reading.headers import is_kgfit_header
from kgfit.data.reading.table import BadRow, Table


def framed(
    table: Table, layout: Layout, quoted: Collection[str] = (), any_width: bool = False
) -> Table:
    """The rows from the layout's start on, as a table under its header.

    Args:
        table: The trimmed cells.
        layout: What the first lines showed.
        quoted: Cells that start like a comment, but stood between quotes.
        any_width: Whether cells beyond the layout's width are in order.
    """
    table = table.without_empty_rows()
    table = table.described(header=layout.has_header, skipped_lines=len(layout.titles))
    if layout.has_header and len(table):
        table = _without_repeats(below_first_row(table))
    table = _without_comments(table, quoted)
    table = table if any_width else _cut(table, layout.width)
    return replace(table, is_counted=layout.titles == (str(len(table)),) and not layout.has_header)


def below_first_row(table: Table) -> Table:
    """The table with its first row as the header."""
    header = [column[0].as_py() or "" for column in table.columns]
    numbers = None if table.numbers is None else table.numbers[1:]
    table = replace(table, columns=[it[1:] for it in table.columns], numbers=numbers, header=header)
    return table.described(header=True)


def without_escapes(table: Table) -> Table:
    """The table without the apostrophes that kgfit writes before what looks like a formula."""
    if not is_kgfit_header(table.header or []):
        return table
    changed = {}
    for position, column in enumerate(table.columns):
        if is_true(pc.starts_with(column, "'")).any():
            changed[position] = chained(
                [pa.array([unescaped(it) for it in column.to_pylist()], TEXT)]
            )
    return table.with_columns(changed)


def _without_repeats(table: Table) -> Table:
    """Files that were joined end to end repeat their header. Single letters may be labels."""
    header = table.header or []
    is_repeat = np.full(len(table), max(map(len, header)) > 1)
    for position, name in enumerate(header):
        if name and is_repeat.any():
            is_repeat &= is_true(pc.equal(table.columns[position], name))
    return table.rows(~is_repeat)


def _without_comments(table: Table, quoted: Collection[str]) -> Table:
    """A row that starts with `# ` is a comment, unless the other rows show it to be a fact."""
    if not len(table) or not pc.any(pc.starts_with(table.columns[0], "#")).as_py():
        return table
    first = table.columns[0]
    is_marked = is_true(pc.match_substring_regex(first, "^#+ "))
    is_marked &= ~is_true(pc.is_in(first, value_set=pa.array(quoted, TEXT)))
    if not is_marked.any():
        return table
    marked, others = table.rows(is_marked), table.rows(~is_marked)
    cells = chained([others.values(at) for at in range(len(table.columns))]).drop_null()
    labels = cells.unique()
    is_known = [is_true(pc.is_in(column, value_set=labels)) for column in marked.columns]
    is_short = np.sum([marked.is_given(at) for at in range(len(table.columns))], axis=0) < 2
    is_alien = ~np.any(is_known, axis=0) & (len(labels) < len(cells))
    bare = pc.replace_substring_regex(marked.columns[0], "^#+ +", "")
    is_commented_out = is_true(pc.is_in(bare, value_set=labels)) & ~is_known[0]
    is_marked[is_marked] = is_short | is_alien | is_commented_out
    return table.rows(~is_marked).described(comments=table.source.comments + int(is_marked.sum()))


def _cut(table: Table, width: int) -> Table:
    """Cells beyond the usual width come from a stray separator."""
    left_over: dict[int, str] = {}
    for position in reversed(range(width, len(table.columns))):
        rows = np.flatnonzero(table.is_given(position))
        left_over |= zip(rows.tolist(), table.values(position).take(rows).to_pylist(), strict=True)
    too_long = tuple(
        BadRow(
            table.number(row),
            f"{table.where(row)} has more than {width} cells, so {cell!r:.60} is left over",
        )
        for row, cell in sorted(left_over.items())
    )
    header = table.header and table.header[:width]
    return replace(table, columns=table.columns[:width], header=header, too_long=too_long)
