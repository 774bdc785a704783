"""The backend seam on JAX, where state is threaded through pure functions."""

import contextlib
import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import add
from typing import Any

import jax
import keras
import numpy as np

from kgfit.backend import keras_internals

no_grad = contextlib.nullcontext
_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def accelerator() -> str | None:
    device = jax.local_devices()[0]
    return None if device.platform == "cpu" else device.device_kind


def has_xla() -> bool:
    return True


def is_out_of_memory(error: Exception) -> bool:
    is_xlas = isinstance(error, jax.errors.JaxRuntimeError | ValueError)
    return is_xlas and str(error).startswith("RESOURCE_EXHAUSTED")


class _Scope(keras.StatelessScope):
    """A stateless scope that sees its parent's values and remembers which variables it assigned."""

    def __init__(self, values: Iterable[tuple[keras.Variable, Any]]) -> None:
        super().__init__(list(values), collect_losses=True, initialize_variables=False)
        self.assigned: dict[int, keras.Variable] = {}

    def add_update(self, update: tuple[keras.Variable, Any]) -> None:
        self.assigned[id(update[0])] = update[0]
        super().add_update(update)

    def get_current_value(self, variable: keras.Variable) -> Any:
        value = super().get_current_value(variable)
        if value is None and self.original_scope is not None:
            return self.original_scope.get_current_value(variable)
        return value


def value_and_grad(
    function: Callable[[], Any], variables: Sequence[keras.Variable]
) -> tuple[Any, list[Any]]:
    assigned: list[keras.Variable] = []

    def pure(values: list[Any]) -> tuple[Any, list[Any]]:
        with _Scope(zip(variables, values, strict=True)) as scope:
            result = function()
            assigned.extend(scope.assigned.values())
            return result, [variable.value for variable in assigned]

    (value, updates), gradients = jax.value_and_grad(pure, has_aux=True)(
        [variable.value for variable in variables]
    )
    with keras.StatelessScope():
        pass  # Leaving it initialises what `function` made, such as Keras's global seed generator.
    # Seed generators advance inside the function; left alone, every step would draw alike.
    for variable, update in zip(assigned, updates, strict=True):
        variable.assign(update)
    return value, gradients


def take_rows(table: Any, ids: Any) -> Any:
    return keras.ops.convert_to_tensor(table).at[ids].get(**_IN_RANGE)


def sum_rows(rows: Any, ids: Any, size: int) -> Any:
    return jax.numpy.zeros((size, *rows.shape[1:]), rows.dtype).at[ids].add(rows, **_IN_RANGE)


def write_rows(variable: keras.Variable, ids: Any, rows: Any, source: Any) -> None:
    # Dropping the repeats is cheaper than copying them and writing them again.
    targets = jax.numpy.where(source == jax.numpy.arange(len(ids)), ids, variable.shape[0])
    variable.assign(variable.value.at[targets].set(rows, mode="drop", wrap_negative_indices=False))


def take_cells(matrix: Any, rows: Any, columns: Any) -> Any:
    return matrix.at[rows, columns].get(**_IN_RANGE)


def hide(scores: Any, cells: Any, columns: Any) -> Any:
    scores = scores.at[cells[0], cells[1]].set(-math.inf, mode="drop", wrap_negative_indices=False)
    return jax.numpy.where(columns, -math.inf, scores)


def count_below(scores: Any, rows: Any, limits: Any) -> Any:
    scores, limits = take_rows(scores, rows), limits[:, None]
    # Only a reduction of several operands is fused with the comparisons that feed it.
    counts = (scores < limits).astype("int32"), (scores <= limits).astype("int32")
    return add(
        *jax.lax.reduce(counts, (0, 0), lambda a, b: tuple(map(add, a, b, strict=True)), (1,))
    )


def sum_int32(matrix: Any) -> Any:
    return jax.lax.reduce(matrix, 0, add, (1,))


@jax.custom_vjp
def optimization_barrier(tensor: Any) -> Any:
    return jax.lax.optimization_barrier(tensor)


optimization_barrier.defvjp(
    lambda tensor: (optimization_barrier(tensor), None),
    lambda _, upstream: (optimization_barrier(upstream),),
)


@jax.custom_vjp
def products(left: Any, right: Any) -> Any:
    return jax.numpy.matmul(left, right.T)


def _gradients_of_products(operands: tuple[Any, Any], upstream: Any) -> tuple[Any, Any]:
    left, right = operands
    # XLA's fast CPU kernel takes no transposed left operand, so transpose the small one first.
    return upstream @ right, optimization_barrier(optimization_barrier(left.T) @ upstream).T


products.defvjp(lambda left, right: (products(left, right), (left, right)), _gradients_of_products)


def cos_sin(angles: Any) -> tuple[Any, Any]:
    if accelerator():
        return jax.numpy.cos(angles), jax.numpy.sin(angles)
    return _cos_sin_by_series(angles)


@jax.custom_jvp
def _cos_sin_by_series(angles: Any) -> tuple[Any, Any]:
    """By Taylor's series for half the angle, as on a CPU XLA's own take one element at a time."""
    turns = jax.numpy.round(angles / math.tau)
    # Subtracting a turn in two parts, of which the first multiplies exactly, keeps the low bits.
    half = jax.numpy.clip(angles - turns * 6.28125 - turns * (math.tau - 6.28125), -4, 4) / 2
    cos = sin = 1.0
    for power in range(12, 0, -2):
        cos = 1 - half * half * cos * (1 / (power * (power - 1)))
        sin = 1 - half * half * sin * (1 / (power * (power + 1)))
    return optimization_barrier(cos * cos - (half * sin) ** 2), optimization_barrier(
        2 * half * sin * cos
    )


@_cos_sin_by_series.defjvp
def _tangents_of_cos_sin(angles: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
    cos, sin = _cos_sin_by_series(*angles)
    return (cos, sin), (-sin * tangents[0], cos * tangents[0])


def _jit(
    function: Callable[..., Any], vector_bits: int = 256, **options: Any
) -> Callable[..., Any]:
    if not accelerator():
        options["compiler_options"] = {
            # It drops the barriers before fusion, which then repeats a row's work for each channel.
            "xla_disable_hlo_passes": "cse_barrier_expander",
            "xla_cpu_prefer_vector_width": vector_bits,
        }
    return jax.jit(function, **options)


def compiled(function: Callable[..., Any], variables: Sequence[keras.Variable]) -> Callable:
    def pure(values: list[Any], *arguments: Any) -> Any:
        precision = jax.default_matmul_precision("highest" if accelerator() else None)
        with _Scope(zip(variables, values, strict=True)), precision:
            return function(*arguments)

    # Where the processor has them, the widest vectors speed up ranking, but not a training step.
    run = _jit(pure, vector_bits=512)
    return lambda *arguments: run([variable.value for variable in variables], *arguments)


class _Version:
    """Arrays are immutable, so unchanged variables hold the very same ones."""

    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        self.arrays = [weakref.ref(variable.value) for variable in variables]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Version) and all(
            mine() is theirs() is not None
            for mine, theirs in zip(self.arrays, other.arrays, strict=True)
        )


version = _Version


def is_concrete(tensor: Any) -> bool:
    return not isinstance(tensor, jax.core.Tracer | keras.KerasTensor)


def host_view(tensor: Any) -> np.ndarray:
    return np.asarray(keras.ops.convert_to_tensor(tensor))


def _laid_out(variable: keras.Variable) -> Any:
    """The value, which under a distribution must leave a step divided as it entered."""
    if (layout := keras_internals.layout(variable)) is None:
        return variable.value
    return keras.distribution.distribute_tensor(variable.value, layout)


def state_variables(model: keras.Model) -> tuple[list[keras.Variable], ...]:
    """The variables whose values Keras threads through `train_step`."""
    return (
        model.trainable_variables,
        model.non_trainable_variables,
        model.optimizer.variables,
        model.metrics_variables,
    )


def _paired(model: keras.Model, state: Any) -> Iterator[tuple[keras.Variable, Any]]:
    for variables, values in zip(state_variables(model), state, strict=True):
        yield from zip(variables, values, strict=True)


def train_step(model: keras.Model, step: Callable[[Any], dict], state: Any, data: Any) -> Any:
    with _Scope(_paired(model, state)):
        logs = step(data)
        return logs, tuple([_laid_out(v) for v in group] for group in state_variables(model))


def make_train_function(model: keras.Model, force: bool) -> None:
    if model.train_function is not None and not force:
        return
    if model.jit_compile and not model.run_eagerly:
        run = _looped(model.train_step, model.steps_per_execution)
    else:
        keras.Model.make_train_function(model, force=True)
        run = model.train_function

    def train_function(state: Any, iterator: Iterator[Any]) -> Any:
        try:
            return run(state, iterator)
        except BaseException:
            # Keras empties the variables before the first step and would leave them so.
            for variable, value in _paired(model, state):
                variable.assign(value)
            raise

    model.train_function = train_function


def _looped(train_step: Callable[..., Any], capacity: int) -> Callable[..., Any]:
    """Keras's own loop compiles again for an epoch's remainder; this one takes a count."""
    step = jax.jit(train_step, inline=True)  # Traced once, for the shapes and the loop.

    def loop(state: Any, batches: Any, count: Any) -> Any:
        def batch(index: Any) -> Any:
            return jax.tree.map(lambda stacked: stacked[index], batches)

        logs = jax.eval_shape(step, state, batch(0))[0]
        start = jax.tree.map(jax.numpy.zeros_like, logs), state
        return jax.lax.fori_loop(0, count, lambda i, last: step(last[1], batch(i)), start)

    compiled_loop = _jit(loop, donate_argnums=0)

    def run(state: Any, iterator: Iterator[Any]) -> Any:
        batches, count = next(iterator), capacity
        if isinstance(batches, list) or capacity == 1:
            batches = [batches] if capacity == 1 else batches
            count = len(batches)
            padded = [*batches, *batches[:1] * (capacity - count)]
            batches = jax.device_put(jax.tree.map(lambda *parts: np.stack(parts), *padded))
        # The host stays one call ahead, so that an interrupt or a NaN is noticed soon.
        jax.block_until_ready(state)
        return compiled_loop(state, batches, count)

    return run
