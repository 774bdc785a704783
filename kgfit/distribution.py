"""Train and rank on several devices and machines, with JAX: call `shard` before making a model."""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras.distribution import DeviceMesh, LayoutMap, ModelParallel, TensorLayout

from kgfit import backend
from kgfit.backend import Tensor, placement

__all__ = ["Sharding", "shard"]

_AXIS = "rows"


class Sharding(ModelParallel):
    """One axis of devices, which divides the entity table's rows and each batch's work.

    Every process makes the same batches from the seed, and a device takes its share inside the
    step. So neither the size of a batch nor the number of batches has to divide evenly.
    """

    def __init__(self, devices: Sequence[Any]) -> None:
        layouts = LayoutMap(DeviceMesh((len(devices),), (_AXIS,), devices))
        super().__init__(layout_map=layouts, auto_shard_dataset=False)
        layouts["(.*/)?node_emb/embeddings"] = self.rows = self.along(0)

    def along(self, axis: int | None) -> TensorLayout:
        """The layout that divides a tensor's `axis`, or with `None` copies it to every device."""
        return TensorLayout(() if axis is None else (None,) * axis + (_AXIS,), self.device_mesh)

    def get_data_layout(self, data_shape: tuple[int, ...]) -> TensorLayout:
        return self.along(None)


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


def current() -> Sharding | None:
    """What `shard` set, if anything."""
    active = keras.distribution.distribution()
    return active if isinstance(active, Sharding) else None


def device_counts() -> tuple[int, int]:
    """How many devices divide a table, and how many of them this process drives."""
    if (sharding := current()) is None:
        return 1, 1
    count = sharding.device_mesh.devices.size
    return count, count // sharding.num_processes


def divided(tensor: Tensor, axis: int | None = 0) -> Tensor:
    """`tensor`, of which each device computes and keeps a part. Only for compiled functions."""
    if (sharding := current()) is None or backend.is_concrete(tensor):
        return tensor
    return keras.distribution.distribute_tensor(tensor, sharding.along(axis))


def undivided(tensor: Tensor) -> Tensor:
    """`tensor`, whole on every device."""
    return divided(tensor, axis=None)


def dealt(tensor: Tensor) -> Tensor:
    """`tensor`, divided only once it is whole, so that its making needs no further exchanges."""
    return divided(undivided(tensor))


def unpadded(table: Tensor, count: int) -> Tensor:
    """The table's `count` rows, without those that even out the devices' shares."""
    table = keras.ops.convert_to_tensor(table)
    return table if table.shape[0] == count else divided(table[:count])


@contextlib.contextmanager
def jointly(work: Iterator[Any]) -> Iterator[bool]:
    """Tells whether this is the first process, which alone acts, using `work`, which needs all.

    Every process finishes `work` and learns whether the first failed, so none is left waiting.
    """
    if (sharding := current()) is None or sharding.num_processes == 1:
        yield True
        return
    failed = True
    # Keras makes variables as it saves, and under a distribution each waits for all processes.
    keras.distribution.set_distribution(None)
    try:
        yield sharding.data_shard_id == 0
        failed = False
    finally:
        keras.distribution.set_distribution(sharding)
        for _ in work:
            pass
        failures = placement.from_all(np.array(failed))
    if failures.any():
        raise OSError(f"Process {failures.argmax()} failed to write; see its error.")


def check_new(model: Any) -> None:
    """Refuses, before it has weights, a model that cannot be sharded."""
    if current() and model.overrides("encode"):
        raise ValueError(
            f"{type(model).__name__} encodes the whole graph, so it cannot be sharded."
        )
    sizes = model.num_nodes, model.num_relations, model.hidden_channels
    check_alike(seed=model.seed, sizes=sizes)


def check_model(model: Any) -> None:
    """Refuses to train a model that the distribution in force cannot divide."""
    active, layout = keras.distribution.distribution(), model.node_emb.embeddings._layout
    if not isinstance(active, Sharding):
        if active is not None and active.num_processes > 1:
            raise ValueError("Several processes need `kgfit.distribution.shard()`.")
        if active is None and layout is not None:
            raise ValueError("The model is sharded, but sharding is now off. Save and load it.")
    elif getattr(layout, "backend_layout", None) != active.rows.backend_layout:
        raise ValueError("Make or load the model after calling `shard`.")
    elif model.run_eagerly or not model.jit_compile:
        raise ValueError("A sharded step is compiled: leave out `run_eagerly` and `jit_compile`.")


def check_alike(**values: Any) -> None:
    """Refuses to go on if the processes differ, as they would hang or mix unrelated results."""
    if (sharding := current()) is None or sharding.num_processes == 1:
        return
    sums = [_checksum(value) for value in values.values()]
    for name, column in zip(values, placement.from_all(np.array(sums, np.uint32)).T, strict=True):
        if (column != column[0]).any():
            raise ValueError(
                f"The processes differ in `{name}`. Give each the same facts and arguments: "
                "the work is divided for you."
            )


def _checksum(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return zlib.crc32(np.ascontiguousarray(value).data)
    parts = [*map(_checksum, value)] if isinstance(value, tuple) else value
    return zlib.crc32(repr(parts).encode())
