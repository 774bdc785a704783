"""Columns that hold something other than labels: weights, dates and the names of splits."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def to_numbers(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """The column as floats. A decimal comma is taken where it cannot mark thousands."""
    _refuse_gaps(column, name)
    if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
        with_comma = column.filter(pc.match_substring(column, ","))
        thousands = pc.match_substring_regex(with_comma, r"^[1-9]\d{0,2},\d{3}$")
        if pc.any(pc.invert(thousands)).as_py() and not _any_match(column, r"\."):
            column = pc.replace_substring(column, ",", ".")
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException as error:
        raise ValueError(f"The column {name!r} must hold numbers such as 0.5. {error}") from None


def to_order(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """Numbers that sort as the column's numbers or ISO 8601 dates do."""
    _refuse_gaps(column, name)
    if pa.types.is_temporal(column.type) or pa.types.is_integer(column.type):
        return pc.rank(column, tiebreaker="dense").to_numpy()
    with contextlib.suppress(ValueError):
        if np.isfinite(numbers := to_numbers(column, name)).all():
            return numbers
    text = column.cast(pa.large_string())
    dates = pc.replace_substring_regex(text, r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-")
    dates = pc.replace_substring_regex(dates, r"^(\d{4}-\d\d)$", r"\1-01")
    for zone in ("UTC", None):
        try:
            return dates.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid as error:
            cause = error
    raise ValueError(
        f"To split by {name!r}, it must hold numbers, dates written as 2024-01-31, or the words "
        f"train, valid and test. {cause}"
    )


def _any_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _refuse_gaps(column: pa.ChunkedArray, name: str) -> None:
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise ValueError(f"The column {name!r} is empty for fact {row + 1:,}.")
