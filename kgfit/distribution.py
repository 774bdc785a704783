"""Train and rank on several devices and machines, with JAX: call `shard` before making a model."""

from collections.abc import Sequence
from typing import Any

import keras

from kgfit import backend
from kgfit.backend.sharding import Sharding

__all__ = ["Sharding", "shard"]


def shard(devices: Sequence[Any] | None = None) -> Sharding:
    """Divides every model made or loaded from now on among `devices`, by default all.

    A model's entity table and its optimizer slots are divided by row, and so is the work of
    `fit`, `evaluate` and `predict_tails`. For several machines, call
    `keras.distribution.initialize` first, and run the same program in every process.
    `keras.distribution.set_distribution(None)` undoes it for the models that follow.

    Args:
        devices: Some of `keras.distribution.list_devices()`.
    """
    if backend.NAME != "jax":
        raise ValueError(f"Sharding runs on JAX, not on {backend.NAME}. Set KERAS_BACKEND=jax.")
    known = keras.distribution.list_devices()
    devices = known if devices is None else devices
    if not (isinstance(devices, list | tuple) and 0 < len(devices) == len({*devices} & {*known})):
        raise ValueError(f"`devices` must list some of {known}, each once, but it is {devices!r}.")
    sharding = Sharding(devices)
    if sharding.num_processes > 1 and len(devices) < len(known):
        raise ValueError("Several processes shard over all their devices: leave out `devices`.")
    keras.distribution.set_distribution(sharding)
    return sharding
