"""The array namespace: `keras.ops` and the backend's extras for tensors, or the same in NumPy."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

#: A NumPy array, or a tensor of the Keras backend.
type Tensor = Any
#: Scores that an uncompiled count takes at a time, so that its temporaries stay in a CPU's cache.
STRIP = 2**17
_ARRAYS = np.ndarray, np.generic


def namespace(*tensors: Tensor) -> Any:
    """The operations that suit `tensors`. Keras is imported only once one of them is its own."""
    for tensor in tensors:
        if not isinstance(tensor, _ARRAYS):
            return _keras_ops()
    return _NUMPY


@functools.cache
def _keras_ops() -> Any:
    return importlib.import_module("kgfit.backend.ops")


def _unchanged(array: np.ndarray, axis: int | None = None) -> np.ndarray:
    return array


class _NumPyOps:
    """NumPy, with what `kgfit.backend.ops` has beyond it."""

    optimization_barrier = shard = replicate = convert_to_tensor = staticmethod(_unchanged)
    cast = staticmethod(np.asarray)

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(np, name))

    def split(self, array: np.ndarray, parts: int, axis: int = -1) -> list[np.ndarray]:
        if axis != -1:
            return np.split(array, parts, axis)
        size = array.shape[-1] // parts  # `np.split` would take longer than a query's product.
        return [array[..., part * size : (part + 1) * size] for part in range(parts)]

    def take_rows(self, table: np.ndarray, ids: np.ndarray) -> np.ndarray:
        if len(ids) > 1024 and ids[-1] - ids[0] == len(ids) - 1 and (np.diff(ids) == 1).all():
            return table[ids[0] : ids[-1] + 1]  # A view, which leaves a mapped table in its file.
        return table[ids]

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left @ right.T

    def cos_sin(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.cos(angles), np.sin(angles)

    def logsumexp(self, array: np.ndarray, axis: int) -> np.ndarray:
        peaks = np.maximum(array.max(axis=axis, keepdims=True), np.float32(-1e30))
        with np.errstate(divide="ignore"):
            return np.log(np.exp(array - peaks).sum(axis=axis)) + peaks.squeeze(axis)

    def take_cells(self, matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return matrix[rows, columns]

    def hide(self, scores: np.ndarray, cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
        scores[*cells[:, cells[0] >= 0]] = scores[:, columns] = -np.inf
        return scores

    def count_below(self, scores: np.ndarray, rows: np.ndarray, limits: np.ndarray) -> np.ndarray:
        counts, step = np.zeros(len(rows), np.int32), max(STRIP // scores.shape[1], 1)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            strip, limit = scores[rows[part]], limits[part, None]
            for mask in (strip < limit, strip <= limit):
                counts[part] += np.bitwise_count(np.packbits(mask, axis=1)).sum(1, np.int32)
        return counts

    def sum_of_gaps(self, gaps: Any, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return -np.stack([gaps.pairs(query, candidates) for query in queries])

    def top_visible(
        self, scores: np.ndarray, mask: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        negated = np.negative(scores)
        negated[mask] = np.inf
        rows = np.arange(len(scores))[:, None]
        if scores.shape[1] <= max(256, 2 * k):
            columns = negated.argsort(axis=1)[:, :k]
        else:
            columns = negated.argpartition(k, axis=1)[:, :k]
            columns = columns[rows, negated[rows, columns].argsort(axis=1)]
        return columns, -negated[rows, columns]


_NUMPY = _NumPyOps()

#: Maps vectors `(n, channels)` to other vectors, or to one number each.
type Transform = Callable[[Tensor], Tensor]
#: `transform(table)[ids]`. A row-wise step passes one that reads its copies of those rows.
type Lookup = Callable[[Tensor, Tensor, Transform], Tensor]


def look_up(table: Tensor, ids: Tensor, transform: Transform) -> Tensor:
    """`transform(table)[ids]`, transforming the table or the rows, whichever is smaller."""
    ops = namespace(table)
    if ids.shape[0] is not None and table.shape[0] <= ids.shape[0]:
        return ops.take_rows(transform(ops.convert_to_tensor(table)), ids)
    return transform(ops.take_rows(table, ids))


def with_list_axis(parts: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Each part `(q, ...)` as `(q, 1, ...)`, so that it broadcasts against lists of candidates."""
    return tuple(part[:, None] for part in parts)
