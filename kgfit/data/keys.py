"""Facts and pairs of entities as single integers, which can be sorted and matched quickly."""

import numpy as np


def row_keys(*columns: np.ndarray) -> np.ndarray:
    """One int64 a row of these id columns, equal exactly where the rows are."""
    keys = columns[0].astype(np.int64)
    for column in columns[1:]:
        size = int(column.max(initial=0)) + 1
        if (int(keys.max(initial=0)) + 1) * size >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys *= size
        keys += column
    return keys


def pair_keys(ids: np.ndarray) -> np.ndarray:
    """One int64 a fact, equal for facts between the same two entities in either direction."""
    return row_keys(np.minimum(ids[:, 0], ids[:, 2]), np.maximum(ids[:, 0], ids[:, 2]))


def first_equal(keys: np.ndarray) -> np.ndarray:
    """For each key, the position at which it first occurs."""
    ordered = np.sort(keys)  # Several times faster than finding the order.
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated) > len(keys) // 100:
        return _first_by_order(keys)
    first = np.arange(len(keys))
    if len(repeated):
        rows = np.flatnonzero(among(keys, repeated))
        first[rows] = rows[_first_by_order(keys[rows])]
    return first


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Whether each key is one of the sorted `ordered`."""
    if not len(ordered):
        return np.zeros(keys.shape, bool)
    return ordered.take(ordered.searchsorted(keys), mode="clip") == keys


def _first_by_order(keys: np.ndarray) -> np.ndarray:
    order = np.argsort(keys)  # Several times faster than the stable sort in `np.unique`.
    ordered = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(keys)])
    first = ordered  # Its memory is free again.
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(keys)))
    return first


def occurs_in(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether each row of ids is also a row of `known`."""
    if not len(rows) or not len(known):
        return np.zeros(len(rows), bool)
    keys = row_keys(*np.concatenate([rows, known]).T)
    return among(keys[: len(rows)], np.sort(keys[len(rows) :]))
