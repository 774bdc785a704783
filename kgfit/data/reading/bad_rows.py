"""Rows that hold no whole fact. They stop a file, unless the user has them skipped."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import counted, some
from kgfit.data.labels import TEXT, from_strings, is_true
from kgfit.data.reading.table import BadRow, Table

# What spreadsheets, in several languages, and databases write for a value that they lack.
_MARKS = r"""
    #N/A #REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR! #FIELD! #GETTING_DATA
    #NV #BEZUG! #WERT! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡REF! #¡VALOR! #VALOR! #¿NOMBRE?
    #¡DIV/0! #RIF! #VALORE! #NOME? #N/B #VERW! #WAARDE! #NAAM? #Н/Д #ССЫЛКА! #ЗНАЧ! #ИМЯ? \N
""".split()  # noqa: SIM905
_NUMBER = r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"
_SHOWN = 3


def is_missing_mark(column: pa.ChunkedArray) -> np.ndarray:
    """Whether each cell is a mark such as `#N/A`. `NA`, `null` and `None` are labels."""
    # Comparing the first character is several times quicker than looking up every cell.
    if column.type != TEXT or not any(pc.any(pc.starts_with(column, it)).as_py() for it in "#\\"):
        return np.zeros(len(column), bool)
    return is_true(pc.is_in(column, value_set=from_strings(_MARKS)))


def whole_rows(table: Table, needed: Mapping[str, int], skips: bool | None) -> Table:
    """The table, if all its rows were parsed and fill the needed columns; else those that do."""
    is_bad = np.zeros(len(table), bool)
    if table.too_long and table.numbers is not None:
        is_bad = np.isin(table.numbers, [row.number for row in table.too_long])
    found = [*table.unparsed[:_SHOWN], *table.too_long[:_SHOWN]]
    for role, position in needed.items():
        column, lacking = table.values(position), ~table.is_given(position)
        if table.source.format != "rows" and not table.is_exact:
            lacking |= is_missing_mark(column)
        if role == "weight" and column.type == TEXT:
            lacking |= ~is_true(pc.match_substring_regex(column, _NUMBER))
        for row in np.flatnonzero(lacking & ~is_bad)[:_SHOWN].tolist():
            cause = _cause(column[row].as_py())
            found.append(BadRow(table.number(row), f"{table.where(row)}: the {role} is {cause}"))
        is_bad |= lacking
    if not found:
        return table
    rows = np.flatnonzero(is_bad).tolist()
    numbers = sorted({*map(table.number, rows), *(row.number for row in table.unparsed)})
    complaints = "; ".join(row.complaint.rstrip(".") for row in sorted(found)[:_SHOWN])
    tally = counted(len(numbers), "bad row")
    tally += f" ({table.source.unit}s {some(numbers)})" * (len(numbers) > _SHOWN)
    if not skips:
        hint = " pandas reads NA as missing unless keep_default_na=False."
        raise table.error(
            f"{table.name} has {tally}: {complaints}." + hint * (not table.source.is_file),
            {"To skip and list the bad rows": {"skip_bad_rows": True}},
            *rows[:_SHOWN],
        )
    warnings.warn(f"{table.name}: skipped {tally}: {complaints}.", stacklevel=2)
    return replace(table.rows(~is_bad), unparsed=(), too_long=()).described(bad_rows=tuple(numbers))


def _cause(cell: object) -> str:
    if cell is None:
        return "empty"
    if cell in _MARKS:
        return f"{cell}, the mark of a missing value"
    return f"{cell!r:.40}, where weights are numbers such as 0.5"
