"""Make tables and optimizer slots where they will stay, with no second copy on the way."""

import contextlib
import contextvars
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kgfit import backend
from kgfit.backend import keras_internals, memory, placement, sharding

#: Floats that are moved at a time. A larger table is never copied whole.
BLOCK = 2**21
SMALLER = "Lower `hidden_channels`, or divide the model with `kgfit.distribution.shard`."

_most_reals = contextvars.ContextVar("most_reals", default=math.inf)

#: Maps `start` and `stop` to those rows of a table.
Rows = Callable[[int, int], np.ndarray]


def draws(seed: int, channels: int, skipped: int = 0) -> Rows:
    """Rows of draws between -1 and 1, after `skipped` others: the same however they are cut."""

    def rows(start: int, stop: int) -> np.ndarray:
        pairs, odd = divmod(skipped + start * channels, 2)  # A draw takes half of 64 bits.
        random = np.random.Generator(np.random.PCG64(seed).advance(pairs))
        random.random(odd, dtype=np.float32)
        uniform = backend.host_buffer((stop - start, channels), np.float32)
        random.random(out=uniform, dtype=np.float32)
        uniform -= 0.5
        uniform *= 2
        return uniform

    return rows


class _Full(keras.Initializer):
    """A constant, of which each device makes its own part."""

    def __init__(self, value: float, layout: Any) -> None:
        self.value, self.layout = value, layout

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        return placement.full(shape, self.value, dtype, self.layout)


@contextlib.contextmanager
def from_file_of(size: int) -> Iterator[None]:
    """Refuses meanwhile any table that weights of so many bytes cannot hold in half precision."""
    token = _most_reals.set(size / 2)
    try:
        yield
    finally:
        _most_reals.reset(token)


def require(count: int, channels: int, devices: tuple[int, int] = (1, 1)) -> None:
    """Refuses a table that does not fit."""
    if count * channels > _most_reals.get():
        raise ValueError(f"it is too small for {count:,} rows of {channels:,} reals.")
    what = f"A table of {count:,} rows of {channels:,} reals"
    memory.require(4 * count * channels, what, SMALLER, devices)


def embedding(name: str, count: int, channels: int, rows: Rows) -> keras.layers.Embedding:
    """A built layer of `count` rows. If it is sharded, rows of zeros even out the shares."""
    active = sharding.current()
    layout = active.rows if active and name == "node_emb" else None
    devices = sharding.device_counts() if layout else (1, 1)
    require(count, channels, devices)
    at_once = layout is None and count * channels <= BLOCK
    initializer = (lambda shape, dtype=None: rows(0, count)) if at_once else _Full(0.0, layout)
    layer = keras.layers.Embedding(count + -count % devices[0], channels, initializer, name=name)
    with memory.explained(f"A table of {count:,} rows", SMALLER):
        layer.build()
        is_loading = _most_reals.get() < math.inf  # A file's weights will then overwrite it.
        if not (at_once or is_loading):
            fill(layer.embeddings, count, rows)
    return layer


def shared_weight(model: keras.Model, name: str, shape: tuple[int, ...]) -> keras.Variable:
    """A new weight of `model`, drawn between -1 and 1 by its seed, alike on every backend."""
    require(shape[0], width := math.prod(shape[1:]))
    rows = draws(model.seed + zlib.crc32(name.encode()), width)
    values = rows(0, shape[0]).reshape(shape)
    return model.add_weight(shape, lambda *_, **__: values, autocast=False, name=name)


def build_slots(optimizer: keras.Optimizer, variables: Sequence[keras.Variable]) -> None:
    """`optimizer.build`, which alone would make a slot twice over, and whole on one device."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    add_slot = inner.add_variable_from_reference

    def add_large_slot(
        reference_variable: Any, name: Any = None, initializer: Any = "zeros"
    ) -> Any:
        if not is_large(reference_variable):
            return add_slot(reference_variable, name, initializer)
        value = float(keras.initializers.get(initializer)((), "float32"))
        return add_slot(
            reference_variable, name, _Full(value, keras_internals.layout(reference_variable))
        )

    vars(inner)["add_variable_from_reference"] = add_large_slot
    try:
        with memory.explained("The optimizer's state", SMALLER):
            optimizer.build(variables)
    finally:
        del vars(inner)["add_variable_from_reference"]


def prepare_for_steps(variables: Sequence[keras.Variable]) -> None:
    """In small pages, each row of a table that far exceeds the caches costs a page-table walk."""
    for variable in variables:
        if math.prod(variable.shape) > 16 * BLOCK:
            placement.use_huge_pages(variable)


def is_sharded(variable: keras.Variable) -> bool:
    return any(getattr(keras_internals.layout(variable), "axes", ()))


def is_large(variable: keras.Variable) -> bool:
    """Whether `variable` must be moved in blocks."""
    return is_sharded(variable) or math.prod(variable.shape) > BLOCK


def fill(variable: keras.Variable, count: int, rows: Rows) -> None:
    """Sets the first `count` rows, and any others to zero."""

    def padded(start: int, stop: int) -> np.ndarray:
        if stop <= count:
            return rows(start, stop)
        block = np.zeros((stop - start, *variable.shape[1:]), np.float32)
        if start < count:
            block[: count - start] = rows(start, count)
        return block

    placement.fill(variable, padded, _step(variable))


def blocks(variable: keras.Variable, count: int) -> Iterator[tuple[slice, np.ndarray]]:
    """The first `count` rows, on the host. Under sharding, every process must ask for them."""
    for start in range(0, count, step := _step(variable)):
        stop = min(start + step, count)
        yield slice(start, stop), placement.read_rows(variable, start, stop)


def _step(variable: keras.Variable) -> int:
    devices = (
        keras_internals.layout(variable).device_mesh.devices.size if is_sharded(variable) else 1
    )
    return max(min(BLOCK // math.prod(variable.shape[1:]), variable.shape[0] // devices), 1)
