"""The backend seam on TensorFlow."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

no_grad = contextlib.nullcontext


def accelerator() -> str | None:
    if not (gpus := tf.config.get_visible_devices("GPU")):
        return None
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")


def has_xla() -> bool:
    return not (sys.platform == "darwin" and accelerator())


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, tf.errors.ResourceExhaustedError)


def value_and_grad(
    function: Callable[[], Any], variables: Sequence[keras.Variable]
) -> tuple[Any, list[Any]]:
    with tf.GradientTape() as tape:
        value = function()
    gradients = tape.gradient(
        value, [variable.value for variable in variables], unconnected_gradients="zero"
    )
    # A gather's gradient lists repeated rows apart; optimizers must see their sum.
    return value, [tf.convert_to_tensor(gradient) for gradient in gradients]


def take_rows(table: Any, ids: Any) -> Any:
    return tf.gather(table.value if isinstance(table, keras.Variable) else table, ids)


def sum_rows(rows: Any, ids: Any, size: int) -> Any:
    return tf.math.unsorted_segment_sum(rows, ids, size)


def write_rows(variable: keras.Variable, ids: Any, rows: Any, source: Any) -> None:
    variable.value.scatter_update(tf.IndexedSlices(tf.gather(rows, source), ids))


def take_cells(matrix: Any, rows: Any, columns: Any) -> Any:
    return tf.gather_nd(matrix, tf.stack([rows, columns], axis=1))


def hide(scores: Any, cells: Any, columns: Any) -> Any:
    lowest = tf.constant(-math.inf, scores.dtype)
    # A cell out of range is an error without XLA. So the padding repeats the first cell or, if
    # there is none, writes the first score back.
    value = tf.where(cells[0, 0] >= 0, lowest, scores[0, 0])
    cells = tf.transpose(tf.where(cells >= 0, cells, tf.maximum(cells[:, :1], 0)))
    scores = tf.tensor_scatter_nd_update(scores, cells, tf.fill(cells.shape[:1], value))
    return tf.where(columns, lowest, scores)


def count_below(scores: Any, rows: Any, limits: Any) -> Any:
    scores, limits = tf.gather(scores, rows), limits[:, None]
    return sum_int32(tf.cast(scores < limits, "int32") + tf.cast(scores <= limits, "int32"))


def sum_int32(matrix: Any) -> Any:
    return tf.reduce_sum(matrix, 1)


def optimization_barrier(tensor: Any) -> Any:
    return tensor


def products(left: Any, right: Any) -> Any:
    return tf.matmul(left, right, transpose_b=True)


def cos_sin(angles: Any) -> tuple[Any, Any]:
    return tf.cos(angles), tf.sin(angles)


def compiled(function: Callable[..., Any], variables: Sequence[keras.Variable]) -> Callable:
    # TensorFlow counts traces by code object, which a partial lacks, and warns at five in all.
    graph = tf.function(functools.partial(function), jit_compile=has_xla(), autograph=False)

    def run(*arguments: Any) -> Any:
        rounds = tf.config.experimental.tensor_float_32_execution_enabled()
        tf.config.experimental.enable_tensor_float_32_execution(False)
        try:
            return graph(*arguments)
        finally:
            tf.config.experimental.enable_tensor_float_32_execution(rounds)

    return run


def version(variables: Sequence[keras.Variable]) -> object:
    """TensorFlow does not count writes, so no two versions are equal."""
    return object()


def is_concrete(tensor: Any) -> bool:
    return not (isinstance(tensor, keras.KerasTensor) or tf.is_symbolic_tensor(tensor))


def host_view(tensor: Any) -> Any:
    return tensor.numpy()


@tf.autograph.experimental.do_not_convert
def train_step(model: keras.Model, step: Callable[[Any], dict], data: Any) -> dict:
    return step(data)


make_train_function = keras.Model.make_train_function
