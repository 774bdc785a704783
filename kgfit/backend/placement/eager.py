"""Tables on torch and TensorFlow, where one device holds them and writes in place."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import NAME, no_grad, to_numpy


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


def free_bytes() -> None:
    return None


def from_all(array: np.ndarray) -> np.ndarray:
    return array[None]
