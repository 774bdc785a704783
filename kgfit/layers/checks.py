"""Checks of the tensors that users hand to the layers."""

from typing import Any

import keras
import numpy as np

from kgfit.backend import Tensor, is_concrete
from kgfit.backend.segments import not_compiled


def on_host(values: Any) -> np.ndarray:
    """Concrete `values` as an array, which may share their memory."""
    return keras.ops.convert_to_numpy(values) if keras.ops.is_tensor(values) else np.asarray(values)


@not_compiled
def check_ids(name: str, ids: Tensor, count_name: str, count: int) -> None:
    """Refuse ids outside `range(count)`, where the host can read them."""
    if not is_concrete(ids) or (ids := on_host(ids)).size == 0:
        return
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integer ids, but its dtype is {ids.dtype}.")
    for extreme in (ids.min(), ids.max()):
        if not 0 <= extreme < count:
            raise ValueError(
                f"{name} holds {extreme}, but with {count_name}={count} "
                f"ids run from 0 to {count - 1}."
            )


def check_shape(name: str, values: Tensor, expected: tuple[int | None, ...], meaning: str) -> None:
    """Refuse another shape than `expected`; a size of `None` on either side matches any."""
    shape = tuple(values.shape)
    if len(shape) != len(expected) or any(
        None not in pair and pair[0] != pair[1] for pair in zip(shape, expected, strict=True)
    ):
        raise ValueError(f"{name} must have shape {meaning}, but it has {shape}.")


def check_edge_shapes(edge_index: Tensor, edge_type: Tensor) -> None:
    check_shape("edge_index", edge_index, (2, None), "(2, num_edges), sources above targets")
    count = edge_index.shape[1]
    check_shape("edge_type", edge_type, (count,), f"({count},), one relation for each edge")
