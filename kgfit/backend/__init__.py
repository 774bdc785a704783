"""The seam between kgfit and JAX, torch and TensorFlow: all that `keras.ops` cannot say.

Each backend's module defines the same names:

- `accelerator()`: the name of the GPU or TPU that tensors go to, or `None` if they stay on the CPU.
- `has_xla()`: whether XLA can compile for that device.
- `is_out_of_memory(error)`: whether an exception says that the device is full.
- `value_and_grad(function, variables)`: the value of `function()` and its gradients.
- `take_rows(table, ids)`: `table[ids]`, for ids known to be in range.
- `sum_rows(rows, ids, size)`: a table of `size` rows, each the sum of the `rows` with its id.
- `write_rows(variable, ids, rows, source)`: `variable[ids] = rows[source]`, in place.
- `take_cells(matrix, rows, columns)`: `matrix[rows, columns]`, for cells known to be in range.
- `hide(scores, cells, columns)`: the scores, in place where that is possible, with -inf in the
  cells `(2, n)`, which end in a padding of -1, and in the columns that booleans mark.
- `count_below(scores, rows, limits)`: for each of `rows`, two for every score below its limit plus
  one for every score equal to it, as an int32.
- `sum_int32(matrix)`: the sum of each row, which wraps around.
- `optimization_barrier(tensor)`: the tensor and its gradient, computed once, not inside each use.
- `products(left, right)`: `left @ right.T`, with the fastest gradient.
- `cos_sin(angles)`: their cosines and their sines.
- `compiled(function, variables)`: a fast, gradient-free `function`, which may read `variables`.
  Its products keep all of float32's digits, where a GPU would round them to TF32 unasked.
- `version(variables)`: a value that stays equal only while the variables are unchanged.
- `is_concrete(tensor)`: whether the host can read the tensor now.
- `no_grad()`: a context that records nothing for gradients.
- `host_view(tensor)`: the tensor as a NumPy array, on a CPU without a copy.
- `train_step(model, step, *arguments)`: the backend's `train_step`, from one `step(data)`.
- `make_train_function(model, force)`: Keras's, or a faster one.
"""

import math
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import keras
import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.scoring.arrays import Tensor

NAME: str = keras.backend.backend()
if NAME not in ("jax", "torch", "tensorflow"):
    raise ImportError(f"kgfit runs on jax, torch or tensorflow, but Keras's backend is {NAME!r}.")

_native = import_module(f"kgfit.backend.on_{NAME}")

accelerator = _native.accelerator
has_xla = _native.has_xla
is_out_of_memory = _native.is_out_of_memory
value_and_grad = _native.value_and_grad
take_rows = _native.take_rows
sum_rows = _native.sum_rows
write_rows = _native.write_rows
take_cells = _native.take_cells
hide = _native.hide
count_below = _native.count_below
sum_int32 = _native.sum_int32
optimization_barrier = _native.optimization_barrier
products = _native.products
cos_sin = _native.cos_sin
compiled = _native.compiled
version = _native.version
is_concrete = _native.is_concrete
no_grad = _native.no_grad
host_view = _native.host_view
train_step = _native.train_step
make_train_function = _native.make_train_function


def device() -> str:
    """Where the work is done, in words, such as "the CPU with JAX"."""
    library = {"jax": "JAX", "tensorflow": "TensorFlow"}.get(NAME, NAME)
    return f"{accelerator() or 'the CPU'} with {library}"


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A tensor of any backend, on the host."""
    return keras.ops.convert_to_numpy(tensor)


def host_buffer(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An empty array on a 64-byte boundary, which a backend on the CPU reads without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def apply_gradients(
    optimizer: keras.Optimizer, gradients: Sequence[Tensor], variables: Sequence[keras.Variable]
) -> None:
    """`optimizer.apply`, which on JAX fails under a loss scale: that assigns inside a `cond`."""
    if NAME != "jax" or not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        optimizer.apply(gradients, variables)
        return
    if not optimizer.built:
        optimizer.build(variables)
    slots, values = ([v.value for v in group] for group in (optimizer.variables, variables))
    values, slots = optimizer.stateless_apply(slots, gradients, values)
    for variable, value in zip([*variables, *optimizer.variables], [*values, *slots], strict=True):
        variable.assign(value)


def gradient_step(
    loss_fn: Callable[[], Tensor],
    variables: Sequence[keras.Variable],
    optimizer: keras.optimizers.Optimizer,
) -> float:
    """Take one optimizer step on `loss_fn()`, on any backend, and return the loss.

    >>> weight = keras.Variable(3.0)
    >>> gradient_step(lambda: weight * weight, [weight], keras.optimizers.SGD(0.1))
    9.0
    """
    variables = list(variables)
    loss, gradients = value_and_grad(
        lambda: optimizer.scale_loss(keras.ops.mean(loss_fn())), variables
    )
    value = float(loss) / float(optimizer.scale_loss(1.0))
    if not math.isfinite(value):
        raise NonFiniteError(f"The loss is {value}, so no step was taken. Lower the learning rate.")
    with no_grad():
        apply_gradients(optimizer, gradients, variables)
    return value
