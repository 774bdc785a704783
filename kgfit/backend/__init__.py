"""The seam between kgfit and JAX, torch and TensorFlow: all that `keras.ops` cannot say.

Each backend's module defines the same names:

- `value_and_grad(function, variables)`: the value of `function()` and its gradients.
- `write_rows(variable, ids, rows, source)`: `variable[ids] = rows[source]`, in place.
- `hide(scores, rows, columns)`: `scores[rows, columns] = -inf`.
- `compiled(function, variables)`: a fast, gradient-free `function`, which may read `variables`.
- `version(variables)`: a value that stays equal only while the variables are unchanged.
- `is_concrete(tensor)`: whether the host can read the tensor now.
- `no_grad()`: a context that records nothing for gradients.
- `Steps`: a base class that turns one `_train_on(data)` into the backend's `train_step`.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeAlias

import keras

Tensor: TypeAlias = Any

NAME: str = keras.backend.backend()
if NAME not in ("jax", "torch", "tensorflow"):
    raise ImportError(f"kgfit runs on jax, torch or tensorflow, but Keras's backend is {NAME!r}.")

_native = import_module(f"kgfit.backend.on_{NAME}")

value_and_grad = _native.value_and_grad
write_rows = _native.write_rows
hide = _native.hide
compiled = _native.compiled
version = _native.version
is_concrete = _native.is_concrete
no_grad = _native.no_grad
Steps: Any = _native.Steps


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
    if value != value:
        raise FloatingPointError("The loss is NaN, so no step was taken. Lower the learning rate.")
    with no_grad():
        optimizer.apply(gradients, variables)
    return value
