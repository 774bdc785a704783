"""Dates in their usual spellings, as years with a fraction."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import is_true, to_numpy

# How each month starts in English, German, French, Spanish, Italian and Portuguese.
_MONTHS = (
    "jan|jän|ene|gen",
    "feb|f[eé]v",
    "m[aä]r|mrz",
    "apr|avr|abr",
    "ma[yi]|mag",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "sep|set",
    "o[ck]t|ott|out",
    "nov",
    "d[eéi][cz]",
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_TIME = r"(?:(?:t|,? +|,? at )\d\d?:\d\d.{0,25}|z|\+\d\d:\d\d)$"
_DAY, _YEAR, _NAMED = (
    r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?",
    r"(?P<year>\d{4}|\d\d)",
    r"m(?P<month>\d\d)",
)
_GAP = r"(?:,? +|[-/]| de )"
# With a `day` and a `month`, or with a `first` and a `second` whose order the column must show.
_SPELLINGS = (
    r"\+?(?P<year>-?\d{4})(?:[-/.]|年)(?P<month>\d\d?)(?:[-/.]|月)(?P<day>\d\d?)日?",
    r"(?P<year>\d{4})[-/](?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>\d{4})",
    r"(?P<year>\d{4})",
    rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
    rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",
    rf"{_DAY}{_GAP}{_NAMED}{_GAP}{_YEAR}",
    rf"{_NAMED}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"{_NAMED}{_GAP}(?P<year>\d{{4}})",
)
_PARTS = ("year", "month", "day", "first", "second")


class Dates:
    """A column of text, and the parts of those of its cells that look like dates."""

    def __init__(self, cells: pa.Array) -> None:
        encoded = cells.dictionary_encode()  # Dates repeat, and patterns are slow.
        spelled, rows = _plain(encoded.dictionary), to_numpy(encoded.indices)
        parts = {part: np.zeros(len(spelled), int) for part in _PARTS}
        is_date, is_short = np.zeros((2, len(spelled)), bool)
        for pattern in _SPELLINGS:
            found = pc.extract_regex(spelled, f"^{pattern}$")
            is_date |= (fits := is_true(found.is_valid()))
            found = found.drop_null()
            is_short[fits] = to_numpy(pc.binary_length(found.field("year"))) < 4
            for field in found.type:
                parts[field.name][fits] = to_numpy(found.field(field.name).cast(pa.int64()))
        self._parts = {part: values[rows] for part, values in parts.items()}
        self.is_date, self.lacks_century = is_date[rows], is_short[rows]

    @property
    def is_ambiguous(self) -> np.ndarray:
        """Whether each date depends on the order of day and month."""
        return self._parts["first"] != self._parts["second"]

    @property
    def day_first(self) -> bool | None:
        """The order that most cells show; None if none does."""
        first, second = (int((self._parts[part] > 12).sum()) for part in ("first", "second"))
        return None if first == second else first > second

    def years(self, day_first: bool) -> np.ndarray:
        """Each cell as a year with a fraction, or NaN. A missing day or month is the first."""
        year, month, day, first, second = (self._parts[part] for part in _PARTS)
        day, month = (day + first, month + second) if day_first else (day + second, month + first)
        start = ((year - 1970) * 12 + np.maximum(month, 1) - 1).astype("datetime64[M]")
        days = start + (np.maximum(day, 1) - 1).astype("timedelta64[D]")
        is_real = self.is_date & (month <= 12) & (days.astype("datetime64[M]") == start)
        return np.where(is_real, as_years(days), np.nan)


def as_years(days: np.ndarray) -> np.ndarray:
    """NumPy's dates as years with a fraction."""
    years = days.astype("datetime64[Y]")
    return 1970 + years.astype(int) + (days.astype("datetime64[D]") - years).astype(int) / 366


def _plain(cells: pa.Array) -> pa.Array:
    """Lower case, without weekday and time, and with `m03` for March."""
    cells = pc.replace_substring_regex(pc.utf8_lower(cells), rf"{_WEEKDAY}|{_TIME}", "")
    for number, names in enumerate(_MONTHS, 1):
        cells = pc.replace_substring_regex(cells, rf"\b(?:{names})[a-zçéû]*\.?", f"m{number:02}")
    return cells
