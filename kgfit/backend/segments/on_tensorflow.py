"""Sparse and tiled products on TensorFlow."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

opaque = tf.convert_to_tensor


def not_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def sparse_product(matrix: Any, transposed: Any, dense: Any) -> Any:
    values, columns, offsets = matrix
    count = offsets.shape[0] - 1
    ends = tf.math.unsorted_segment_sum(tf.ones(count, "int32"), offsets[1:], columns.shape[0] + 1)
    rows = tf.cumsum(ends)[:-1]
    # XLA has no kernel for `tf.sparse`, so here each entry does get a row.
    return tf.math.unsorted_segment_sum(tf.gather(dense, columns) * values[:, None], rows, count)


def map_chunks(function: Callable[..., Any], table: Any, ids: Any, *arrays: Any) -> Any:
    return function(tf.gather(table, ids), *arrays)
