"""The backend seam on TensorFlow."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

no_grad = contextlib.nullcontext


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


def count_true(*masks: Any) -> tuple[Any, ...]:
    return tuple(tf.reduce_sum(tf.cast(mask, "int32"), 1) for mask in masks)


def optimization_barrier(tensor: Any) -> Any:
    return tensor


def products(left: Any, right: Any) -> Any:
    return tf.matmul(left, right, transpose_b=True)


def cos_sin(angles: Any) -> tuple[Any, Any]:
    return tf.cos(angles), tf.sin(angles)


def compiled(function: Callable[..., Any], variables: Sequence[keras.Variable]) -> Callable:
    # TensorFlow counts traces by code object, which a partial lacks, and warns at five in all.
    return tf.function(functools.partial(function), jit_compile=True, autograph=False)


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
