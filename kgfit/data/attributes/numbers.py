"""Numbers as people write them: with a decimal comma, thousands marks, a currency or a percent."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import is_true

_SIGNS = r"[\p{Sc}%°]|\b(?:EUR|USD|GBP|CHF)\b"
_SPACES = r"[ '’\x{a0}\x{202f}\x{2009}]"
_POWER = r"(?:[eE][-+]?\d{1,3})?$"
# For each decimal mark. India groups the higher digits in twos.
_SPELLINGS = {
    ".": rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+){_POWER}",
    ",": rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_POWER}",
}


class Numerals:
    """A column of text, and which of its cells are numbers under each decimal mark."""

    def __init__(self, cells: pa.Array) -> None:
        if _matches(cells, r"[^-\d.,eE]|.-$").any():
            cells = pc.replace_substring_regex(cells, _SIGNS, "")
            cells = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, "[−–]", "-"))
            cells = pc.replace_substring_regex(cells, rf"{_SPACES}(\d{{3}})", r"\1")
            cells = pc.replace_substring_regex(cells, r"^(?:\((.*)\)|(.*\d)-|- +(.*))$", r"-\1\2\3")
        self.cells = cells
        self.fits = {mark: _matches(cells, pattern) for mark, pattern in _SPELLINGS.items()}
        self.is_number = self.fits["."] | self.fits[","]

    @property
    def decimal(self) -> str | None:
        """The mark that most cells show; None where all fit both, as 7 and 1,234 do."""
        points, commas = (int(fits.sum()) for fits in self.fits.values())
        return None if points == commas else "." if points > commas else ","

    def first_with(self, mark: str) -> int | None:
        """The first number that holds this mark."""
        found = self.is_number & is_true(pc.match_substring(self.cells, mark))
        return int(found.argmax()) if found.any() else None

    def values(self, decimal: str) -> pa.Array:
        """The numbers of the cells that fit this mark."""
        cells = self.cells.filter(self.fits[decimal])
        cells = pc.replace_substring(cells, "," if decimal == "." else ".", "")
        return pc.utf8_ltrim(pc.replace_substring(cells, ",", "."), "+").cast(pa.float64())


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return is_true(pc.match_substring_regex(cells, pattern))
