"""Vectors as files."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgfit.data.vocabulary import Vocabulary
from kgfit.storage import atomic

SUFFIXES = (".parquet", ".npz", ".npy")

# NumPy pads every label to the longest.
_MOST_PADDED_CHARACTERS = 2**29


def write(
    path: str | os.PathLike[str], vocabulary: Vocabulary, vectors: np.ndarray, trained: np.ndarray
) -> None:
    """Writes one row an id, all or nothing, in the format that the name ends in."""
    suffix = Path(path).suffix
    with atomic.replacing(path) as partial:
        if suffix == ".npy":
            np.save(partial, vectors)
        elif suffix == ".npz":
            np.savez(partial, labels=_padded(vocabulary.labels), vectors=vectors, trained=trained)
        else:
            columns = {
                "label": vocabulary.labels,
                "name": vocabulary.names,
                "type": vocabulary.types,
                "trained": trained,
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
            }
            table = pa.table({name: data for name, data in columns.items() if data is not None})
            pq.write_table(table, partial, use_dictionary=False)


def _padded(labels: pa.Array) -> np.ndarray:
    longest = pc.max(pc.utf8_length(labels)).as_py()
    if longest * len(labels) > _MOST_PADDED_CHARACTERS:
        raise ValueError(
            f"NumPy would pad {len(labels):,} labels to {longest:,} characters each. "
            "Export to .parquet instead."
        )
    return np.array(labels.to_pylist(), str)
