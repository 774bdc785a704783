"""Tables on torch and TensorFlow, where one device holds them and writes in place."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import NAME, accelerator, no_grad, to_numpy


def full(shape: tuple[int, ...], value: float, dtype: Any, layout: None) -> Any:
    return ops.full(shape, value, dtype)


def fill(variable: keras.Variable, read: Callable[[int, int], np.ndarray], step: int) -> None:
    for start in range(0, variable.shape[0], step):
        stop = min(start + step, variable.shape[0])
        rows = ops.convert_to_tensor(read(start, stop), variable.dtype)
        with no_grad():
            target = variable.value[start:stop]
            (target.copy_ if NAME == "torch" else target.assign)(rows)


def read_rows(variable: keras.Variable, start: int, stop: int) -> np.ndarray:
    return to_numpy(variable.value[start:stop])


def use_huge_pages(variable: keras.Variable) -> None:
    pass


def free_bytes() -> int | None:
    if not accelerator():
        return None
    return _free_on_torch() if NAME == "torch" else _free_on_tensorflow()


def _free_on_torch() -> int | None:
    from torch import cuda

    if (device := ops.zeros(()).device).type != "cuda":
        return None  # Apple's GPU shares the host's memory.
    cached = cuda.memory_reserved(device) - cuda.memory_allocated(device)
    return cuda.mem_get_info(device)[0] + cached


def _free_on_tensorflow() -> int | None:
    import tensorflow as tf

    if not (limit := _tensorflow_limit()):
        return None
    return limit - tf.config.experimental.get_memory_info("GPU:0")["current"]


@functools.cache
def _tensorflow_limit() -> int:
    """The bytes that TensorFlow may take of the first GPU, which its public API does not tell."""
    from tensorflow.python.client import device_lib

    devices = device_lib.list_local_devices()
    return next((device.memory_limit for device in devices if device.device_type == "GPU"), 0)


def from_all(array: np.ndarray) -> np.ndarray:
    return array[None]
