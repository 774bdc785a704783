"""How tensors are divided among devices, and what keeps several processes in step."""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras.distribution import DeviceMesh, LayoutMap, ModelParallel, TensorLayout

from kgfit import backend
from kgfit.backend import Tensor, keras_internals, placement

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


def current() -> Sharding | None:
    """What `kgfit.distribution.shard` set, if anything."""
    active = keras.distribution.distribution()
    return active if isinstance(active, Sharding) else None


def device_counts() -> tuple[int, int]:
    """How many devices divide a table, and how many of them this process drives."""
    if (sharding := current()) is None:
        return 1, 1
    count = sharding.device_mesh.devices.size
    return count, count // sharding.num_processes


def shard(tensor: Tensor, axis: int | None = 0) -> Tensor:
    """`tensor`, of which each device computes and keeps a part. Only for compiled functions."""
    if (sharding := current()) is None or backend.is_concrete(tensor):
        return tensor
    return keras.distribution.distribute_tensor(tensor, sharding.along(axis))


def replicate(tensor: Tensor) -> Tensor:
    """`tensor`, whole on every device."""
    return shard(tensor, axis=None)


def reshard(tensor: Tensor) -> Tensor:
    """`tensor`, divided only once it is whole, so that its making needs no further exchanges."""
    return shard(replicate(tensor))


def unpadded(table: Tensor, count: int) -> Tensor:
    """The table's `count` rows, without those that even out the devices' shares."""
    table = keras.ops.convert_to_tensor(table)
    return table if table.shape[0] == count else shard(table[:count])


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


def check_trainable(model: keras.Model, table: keras.Variable) -> None:
    """Refuses to train a model whose entity table the distribution in force cannot divide."""
    active, layout = keras.distribution.distribution(), keras_internals.layout(table)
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
