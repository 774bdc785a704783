"""A vocabulary as the plain arrays that Arrow keeps it in, so that opening it decodes nothing."""

import numpy as np
import pyarrow as pa

from kgfit.data.labels import TEXT
from kgfit.data.vocabulary import Vocabulary
from kgfit.storage.members import Arrays, nested, within


def vocabulary_arrays(vocabulary: Vocabulary) -> Arrays:
    labels = None if vocabulary.is_numbered else vocabulary.labels
    columns = {"labels": labels, "names": vocabulary.names, "types": vocabulary.types}
    parts = {name: _buffers(column) for name, column in columns.items() if column is not None}
    return nested(size=np.array(len(vocabulary)), **parts)


def vocabulary_of(arrays: Arrays, kind: str) -> Vocabulary:
    size = int(arrays["size"])
    labels, names, types = (_column(within(arrays, n), size) for n in ("labels", "names", "types"))
    return Vocabulary(range(size) if labels is None else labels, kind, names, types)


def _buffers(column: pa.Array) -> Arrays:
    # Joining makes buffers that start at the first string and hold no other.
    buffers = zip(("valid", "offsets", "text"), pa.concat_arrays([column]).buffers(), strict=True)
    return {name: np.frombuffer(data, np.uint8) for name, data in buffers if data is not None}


def _column(arrays: Arrays, size: int) -> pa.Array | None:
    if not arrays:
        return None
    buffers = [
        pa.py_buffer(arrays[n]) if n in arrays else None for n in ("valid", "offsets", "text")
    ]
    column = pa.Array.from_buffers(TEXT, size, buffers)
    column.validate(full=True)
    return column
