"""What counts as a label: text as it is, and a whole number as its digits."""

import contextlib
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()

POINT_ZERO = r"^(-?\d+)\.0$"  # A whole number that was written as a decimal.

_FEW = 1_000


def from_strings(strings: Sequence[str]) -> pa.Array:
    """The strings as Arrow. `pa.array` imports pandas, which takes longer than a prediction."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(TEXT, len(encoded), buffers)


def from_integers(numbers: Any) -> pa.Array:
    """The whole numbers as a flat Arrow array, likewise without pandas."""
    return from_numpy(np.array(numbers, np.int64))


def from_numpy(numbers: np.ndarray) -> pa.Array:
    """The same for numbers of any type, which they keep. NaN becomes null."""
    flat = numbers.ravel()
    kind = pa.from_numpy_dtype(flat.dtype)
    is_given = None
    if flat.dtype.kind == "f" and np.isnan(flat).any():
        is_given = pa.py_buffer(np.packbits(~np.isnan(flat), bitorder="little"))
    return pa.Array.from_buffers(kind, len(flat), [is_given, pa.py_buffer(flat)])


def to_numpy(numbers: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Numbers without nulls as a read-only array, likewise without pandas."""
    if numbers.null_count:
        raise ValueError("A number is missing.")
    return np.from_dlpack(in_one_piece(numbers))


def is_true(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """An Arrow mask as a NumPy one, with False for null; likewise without pandas."""
    mask = pc.and_kleene(mask.is_valid(), mask) if mask.null_count else mask
    return to_numpy(mask.cast(pa.uint8())).astype(bool)


def chained(
    columns: Iterable[pa.Array | pa.ChunkedArray], kind: pa.DataType = TEXT
) -> pa.ChunkedArray:
    """The columns end to end, without a copy."""
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)


def to_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    """One column of any kind as Arrow, with None and NaN as nulls."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "to_arrow"):  # Polars
        return values.to_arrow()
    if not isinstance(values, list) and not hasattr(values, "__array__"):
        values = list(values)
    try:
        if isinstance(values, list) and len(values) < _FEW and set(map(type, values)) == {str}:
            return from_strings(values)
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values, from_pandas=True)
        return pa.array([_cell(value) for value in values], TEXT)  # Mixed, such as 7 beside "a".
    except UnicodeEncodeError as error:
        raise ValueError(f"The text {error.object!r:.80} holds half of a character.") from None


def to_cells(values: Any) -> pa.ChunkedArray:
    """One column of any kind as Arrow, with null also for empty text."""
    column = to_arrow(values)
    if column.type not in (pa.string(), pa.string_view(), TEXT):
        return chained([column], column.type)
    lengths = pc.binary_length(column := chained([column]))
    return (
        pc.if_else(pc.equal(lengths, 0), None, column) if pc.min(lengths).as_py() == 0 else column
    )


def to_labels(values: Any, what: str = "labels") -> pa.Array | pa.ChunkedArray:
    """One column of labels as Arrow text."""
    column = to_arrow(values)
    if pa.types.is_dictionary(column.type):
        decoded = TEXT if column.type.value_type == pa.string_view() else column.type.value_type
        column = column.cast(pa.dictionary(pa.int64(), decoded)).cast(decoded)
    unfit = pa.types.is_floating(column.type) or pa.types.is_nested(column.type)
    if unfit and column.null_count < len(column):
        raise ValueError(
            f"Labels are text or whole numbers, but {what} holds {column.type} values such as "
            f"{column.drop_null()[0].as_py()!r}. Convert them to text first."
        )
    return pa.nulls(len(column), TEXT) if unfit else column.cast(TEXT)


def in_one_piece(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as one contiguous array."""
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_seen(labels: pa.Array) -> pa.Array:
    """One spelling for labels that differ only in how accents or spaces are stored."""
    unusual = pc.and_kleene(labels.is_valid(), pc.invert(pc.string_is_ascii(labels)))
    spelled = labels.filter(unusual).to_pylist()
    spelled = [unicodedata.normalize("NFC", label).replace("\xa0", " ") for label in spelled]
    return pc.replace_with_mask(labels, unusual, from_strings(spelled)) if spelled else labels


def _cell(value: Any) -> str | None:
    if isinstance(value, str | int | np.integer):
        return str(value)
    if np.isscalar(value):
        return to_labels([value], "a column")[0].as_py()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    raise ValueError(f"Labels are text or whole numbers, not {value!r:.80}.")
