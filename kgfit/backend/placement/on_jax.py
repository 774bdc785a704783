"""Tables on JAX, where a write is in place only if the array is donated to it."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from typing import Any

import jax
import keras
import numpy as np
from jax.experimental import multihost_utils

from kgfit.backend import take_rows, to_numpy

_MADV_COLLAPSE = 25

_put = jax.jit(jax.lax.dynamic_update_slice_in_dim, static_argnums=3, donate_argnums=0)
# A slice would bring a divided table together first.
_take = jax.jit(take_rows)


def full(shape: tuple[int, ...], value: float, dtype: Any, layout: Any) -> Any:
    sharding = layout and layout.backend_layout
    return jax.jit(lambda: jax.numpy.full(shape, value, dtype), out_shardings=sharding)()


def fill(variable: keras.Variable, read: Callable[[int, int], np.ndarray], step: int) -> None:
    table = variable.value
    shape, sharding, shards = table.shape, table.sharding, table.addressable_shards
    parts, firsts = [shard.data for shard in shards], [s.index[0].start or 0 for s in shards]
    try:
        for number, first in enumerate(firsts):
            for start in range(0, size := len(parts[number]), step):
                rows = read(first + start, first + min(start + step, size))
                parts[number] = _put(parts[number], np.asarray(rows, variable.dtype), start, 0)
                parts[number].block_until_ready()  # Or the blocks would pile up in a queue.
    finally:
        if sharding.num_devices > 1:
            parts = [jax.make_array_from_single_device_arrays(shape, sharding, parts)]
        variable.assign(parts[0])


def read_rows(variable: keras.Variable, start: int, stop: int) -> np.ndarray:
    return to_numpy(_take(variable.value, np.arange(start, stop, dtype=np.int32)))


def use_huge_pages(variable: keras.Variable) -> None:
    if sys.platform == "linux" and jax.default_backend() == "cpu":
        for shard in variable.value.addressable_shards:
            start = shard.data.unsafe_buffer_pointer() & -mmap.PAGESIZE
            span = ctypes.c_void_p(start), ctypes.c_size_t(shard.data.nbytes)
            ctypes.CDLL(None).madvise(*span, _MADV_COLLAPSE)  # Mere advice: a refusal is no harm.


def free_bytes() -> int | None:
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats["bytes_limit"] - stats["bytes_in_use"] if "bytes_limit" in stats else None


def from_all(array: np.ndarray) -> np.ndarray:
    return multihost_utils.process_allgather(array) if jax.process_count() > 1 else array[None]
