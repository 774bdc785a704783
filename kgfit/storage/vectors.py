"""Vectors as files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgfit.data.vocabulary import Vocabulary
from kgfit.storage import atomic

SUFFIXES = (".parquet", ".npz", ".npy")

# NumPy pads every label to the longest.
_MOST_PADDED_CHARACTERS = 2**29


def check_writable(path: str | os.PathLike[str]) -> None:
    atomic.check_writable(path, SUFFIXES)


def write(
    path: str | os.PathLike[str], vocabulary: Vocabulary, vectors: np.ndarray, trained: np.ndarray
) -> None:
    """Writes one row an id, and then any rows of inverses, in the format that the name ends in."""
    is_inverse, ids = np.divmod(np.arange(len(vectors)), len(vocabulary))
    marks: dict[str, Any] = {"trained": trained[ids]}
    if vocabulary.kind == "relation":
        marks["inverse"] = is_inverse > 0
    with atomic.replacing(path) as partial:
        if (suffix := Path(path).suffix) == ".npy":
            np.save(partial, vectors)
        elif suffix == ".npz":
            np.savez(partial, labels=_padded(vocabulary.labels_of(ids)), vectors=vectors, **marks)
        else:
            texts = {"label": vocabulary.labels, "name": vocabulary.names, "type": vocabulary.types}
            columns = {name: text.take(ids) for name, text in texts.items() if text is not None}
            vector = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            table = pa.table({**columns, **marks, "vector": vector})
            pq.write_table(table, partial, use_dictionary=False)


def _padded(labels: pa.Array) -> np.ndarray:
    longest = pc.max(pc.utf8_length(labels)).as_py()
    if longest * len(labels) > _MOST_PADDED_CHARACTERS:
        raise ValueError(
            f"NumPy would pad {len(labels):,} labels to {longest:,} characters each. "
            "Export to .parquet instead."
        )
    return np.array(labels.to_pylist(), str)
