"""What a column of cells is: text, numbers, dates, categories or vectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.attributes.columns import Attributes, Column
from kgfit.data.attributes.dates import Dates, as_years
from kgfit.data.attributes.numbers import Numerals
from kgfit.data.errors import ReadingError, WaysOut
from kgfit.data.labels import TEXT, as_seen, from_integers, in_one_piece, is_true, to_numpy

# Among numbers and dates these are gaps. Elsewhere they may be words, as NA is Namibia.
_GAP = (
    r"(?i)^\s*(n\.?/?a\.?|na[nt]|<na>|null|none|nil|unknown|missing|-?inf(inity)?|[-–—?.]+"
    r"|0000-00-00( 00:00:00)?)?\s*$"
)
_WORD = r"[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]*"  # These write sentences without spaces.
_IDENTIFIER = rf"^({_WORD}\d{_WORD}|\w+://\S+)$"
_VECTOR = r"^[\[(]\s*[-\d.eE+]+([,\s]+[-\d.eE+]+)+\s*[\])]$"
_DOTTED = r"^(\d\d?)\. ?(\d\d?)\. ?"
_STORED_NUMBER = r"^-?\d+(\.\d*[1-9])?(e[-+]\d+)?$"  # As a workbook's numbers arrive.
_SAMPLE = 2000
_MOST_STRAYS = 0.2  # With more cells that are no numbers, a column holds something else.
_FEW_CATEGORIES = 32


@dataclass(frozen=True)
class Cells:
    """The cells of one attribute that are not empty.

    Attributes:
        rows: For each, its row of the source, which tells its entity and its line.
        kind: What the user or an earlier table says that they are.
    """

    name: str
    values: pa.Array
    rows: np.ndarray
    kind: str | None = None

    def where(self, keep: np.ndarray) -> Cells:
        if keep.all():
            return self
        return replace(self, values=self.values.filter(keep), rows=self.rows[keep])

    @cached_property
    def without_gaps(self) -> Cells:
        return self.where(~_matches(self.values, _GAP))

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals(self.without_gaps.values)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.without_gaps.values)


@dataclass(frozen=True)
class Judge:
    """Turns the cells of one source into columns.

    Attributes:
        ids: The entity of each row of the source.
        locate: Words such as "nodes.csv, line 3" for a row.
        decimal, day_first: What the user says, which wins over what the cells show.
        favours_commas: Whether the format itself hints at a decimal comma, as semicolons do.
        stores_numbers: Whether the format holds numbers as such, whatever marks its text has.
        gaps: The numbers that stand for no value, however a cell spells them.
        is_lenient: Whether a column in doubt is left out, where nobody asked for attributes.
    """

    ids: np.ndarray
    locate: Callable[[int], str]
    decimal: str | None = None
    day_first: bool | None = None
    favours_commas: bool = False
    stores_numbers: bool = False
    gaps: Sequence[float] = ()
    is_lenient: bool = False

    def attributes(self, attributes: Iterable[Cells]) -> Attributes:
        judged = [replace(it, kind=_kind(it)) for it in map(_flat, attributes) if len(it.rows)]
        written = [it for it in judged if it.values.type == TEXT]
        numbers = [it for it in written if it.kind == "number" and not self._is_stored(it)]
        marks = [it.numerals.decimal for it in numbers]
        orders = [it.dates.day_first for it in written if it.kind == "date"]
        columns, left_out = [], []
        for cells in judged:
            try:
                if cells.kind is None:
                    left_out.append((cells.name, "identifiers"))
                elif len((column := self._column(cells, _agreed(marks), _agreed(orders))).ids):
                    columns.append(column)
            except ReadingError:
                if not self.is_lenient:
                    raise
                left_out.append((cells.name, f"not clearly {cells.kind}s"))
        return Attributes(tuple(columns), left_out=tuple(left_out))

    def _column(self, cells: Cells, decimal: str | None, day_first: bool | None) -> Column:
        """`decimal` and `day_first` are what the source's other columns show."""
        name, kind, values, note = cells.name, str(cells.kind), cells.values, ""
        if kind == "vector":
            values = self._vectors(cells)
        elif kind in ("text", "category"):
            values = as_seen(values.cast(TEXT))
            note = f"{len(values.unique()):,} values" * (kind == "category")
        elif pa.types.is_temporal(values.type):
            kind, values = "date", pa.array(as_years(values.to_numpy(zero_copy_only=False)))
        elif values.type != TEXT:
            values = values.cast(pa.float64(), safe=False)
        elif kind == "date":
            (values, note), cells = self._dates(cells, day_first), cells.without_gaps
        else:
            (values, note), cells = self._numbers(cells, decimal), cells.without_gaps
        if kind == "number":
            is_given = is_true(pc.is_finite(values)) & ~np.isin(to_numpy(values), self.gaps)
            cells = replace(cells, values=values).where(is_given)
            values = cells.values
        return Column.of(name, kind, self.ids[cells.rows], values, note)

    def _is_stored(self, cells: Cells) -> bool:
        return self.stores_numbers and all(_matches(cells.without_gaps.values, _STORED_NUMBER))

    def _numbers(self, cells: Cells, elsewhere: str | None) -> tuple[pa.Array, str]:
        if self._is_stored(cells):
            return cells.numerals.values("."), ""
        numerals, cells = cells.numerals, cells.without_gaps
        decimal = self.decimal or numerals.decimal or elsewhere
        if decimal is None:
            doubtful = numerals.first_with(",")
            if doubtful is None and self.favours_commas:
                doubtful = numerals.first_with(".")
            if doubtful is not None:
                ways_out = {f"If {it!r} marks decimals": {"decimal": it} for it in ",."}
                raise self._doubt(cells, doubtful, "may hold decimals or thousands", ways_out)
        decimal = decimal or "."
        self._refuse_strays(cells, numerals.fits[decimal], "number")
        has_comma = decimal == "," and numerals.first_with(",") is not None
        return numerals.values(decimal), "decimal comma" * has_comma

    def _dates(self, cells: Cells, elsewhere: bool | None) -> tuple[pa.Array, str]:
        dates, cells = cells.dates, cells.without_gaps
        if self.day_first is False:  # Otherwise a date with dots starts with the day.
            dates = Dates(pc.replace_substring_regex(cells.values, _DOTTED, r"\1/\2/"))
        if dates.lacks_century.any():
            problem = "has a year without its century. Write years in four digits"
            raise self._doubt(cells, int(dates.lacks_century.argmax()), problem, {})
        choices = self.day_first, dates.day_first, elsewhere
        day_first = next((choice for choice in choices if choice is not None), None)
        if day_first is None and dates.is_ambiguous.any():
            ways_out = {"If the day": {"day_first": True}, "If the month": {"day_first": False}}
            problem = "may start with the day or with the month"
            raise self._doubt(cells, int(dates.is_ambiguous.argmax()), problem, ways_out)
        years = dates.years(bool(day_first))
        self._refuse_strays(cells, ~np.isnan(years), "date")
        order = "day first" if day_first else "month first"
        return pa.array(years), order * bool(dates.is_ambiguous.any())

    def _vectors(self, cells: Cells) -> pa.Array:
        vectors = cells.values
        if vectors.type == TEXT:
            self._refuse_strays(cells, _matches(vectors, _VECTOR), "vector")
            vectors = pc.split_pattern_regex(pc.utf8_trim(vectors, "[]() \n"), r"[,\s]+")
        try:
            vectors = vectors.cast(pa.large_list(pa.float32()), safe=False)
        except pa.ArrowException as error:
            raise self._doubt(cells, 0, f"starts a column of no vectors: {error}", {}) from None
        widths = to_numpy(pc.list_value_length(vectors))
        is_sound = (widths == widths[0]) & (widths > 0)
        faulty = ~is_true(pc.is_finite(vectors.flatten()))
        is_sound[np.repeat(np.arange(len(widths)), widths)[faulty]] = False
        self._refuse_strays(cells, is_sound, f"vector of {widths[0]} finite numbers")
        return vectors

    def _refuse_strays(self, cells: Cells, fits: np.ndarray, kind: str) -> None:
        if not fits.all():
            stray = cells.values[at := int(fits.argmin())].as_py()
            ways_out = {"If it marks a gap": {"gaps": [stray]}} if isinstance(stray, str) else {}
            raise self._doubt(cells, at, f"is no {kind} like the others", ways_out)

    def _doubt(self, cells: Cells, at: int, problem: str, ways_out: WaysOut) -> ReadingError:
        return ReadingError(
            f"{self.locate(int(cells.rows[at]))}: {cells.values[at].as_py()!r:.60} in the "
            f"attribute {cells.name!r} {problem}.",
            {**ways_out, "To leave the attribute out": {"ignore": [cells.name]}},
        )


def _flat(cells: Cells) -> Cells:
    """Each item of a list as a cell of its own, unless the lists are vectors."""
    values = in_one_piece(cells.values)
    if pa.types.is_dictionary(values.type):
        cells = replace(cells, kind=cells.kind or "category")
        values = values.dictionary_decode()
    if hasattr(values, "value_lengths") and not _is_numeric(values.type.value_type):
        rows = np.repeat(cells.rows, to_numpy(pc.list_value_length(values)))
        values = values.flatten()
        return _flat(replace(cells, values=values, rows=rows).where(is_true(values.is_valid())))
    type = values.type
    is_typed = _is_numeric(type) or pa.types.is_timestamp(type) or pa.types.is_date(type)
    if not is_typed and not pa.types.is_nested(type):
        try:
            values = values.cast(TEXT)
        except pa.ArrowException:  # Such as the bytes of an image.
            return cells.where(np.zeros(len(values), bool))
    return replace(cells, values=values)


def _kind(cells: Cells) -> str | None:
    """None for identifiers, which say nothing of an entity."""
    values = cells.values
    if pa.types.is_nested(values.type):
        return "vector" if hasattr(values, "value_lengths") else None
    if values.type != TEXT:
        return cells.kind or "number"
    if cells.kind not in (None, "number"):
        return cells.kind
    sample = values.take(from_integers(np.arange(0, len(values), 1 + len(values) // _SAMPLE)))
    given = sample.filter(~_matches(sample, _GAP))
    if not len(given):
        return "number"
    numbers = Numerals(given).is_number.mean()
    may_be_dates = numbers < 1 and _matches(given, r"\d\d").mean() >= 1 - _MOST_STRAYS
    dates = Dates(given).is_date.mean() if may_be_dates else 0
    if dates >= 1 - _MOST_STRAYS and dates > numbers:
        return "date"
    if cells.kind or (numbers >= 1 - _MOST_STRAYS and not _matches(given, r"^0\d+$").any()):
        return "number"
    if _matches(given, _VECTOR).all():
        return "vector"
    distinct, words = len(values.unique()), pc.mean(pc.count_substring(given, " ")).as_py() + 1
    repeats = 2 * distinct <= len(values) or distinct < min(len(values), _FEW_CATEGORIES)
    if repeats and (words <= 5 or distinct < _FEW_CATEGORIES):
        return "category"
    return None if _matches(given, _IDENTIFIER).mean() > 1 - _MOST_STRAYS else "text"


def _is_numeric(type: pa.DataType) -> bool:
    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)


def _agreed(choices: Sequence[str | bool | None]) -> Any:
    shown = set(choices) - {None}
    return shown.pop() if len(shown) == 1 else None


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return is_true(pc.match_substring_regex(cells, pattern))
