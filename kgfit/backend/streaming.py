"""Move large tables to and from Keras's files in blocks, where Keras would copy them whole."""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import h5py
import keras
import numpy as np

from kgfit.backend import keras_internals, sharding, tables
from kgfit.storage import atomic, model_file
from kgfit.storage.members import Arrays, check_member

#: Where each large variable belongs in the weights file, by the variable's `id`.
Places = dict[int, list[str]]
Blocks = Iterator[tuple[keras.Variable, slice, np.ndarray]]


class Streams:
    """Reads and writes a model's variables.

    Args:
        owners: The layers and optimizers whose variables may be large.
        num_nodes: The rows of a sharded variable, without those that even out the shares.
    """

    def __init__(self, owners: list[Any], num_nodes: int) -> None:
        self._num_nodes = num_nodes
        self._owners = [
            owner
            for owner in owners
            if owner is not None
            and not getattr(owner, "lora_enabled", False)
            and any(map(tables.is_large, owner.variables))
        ]

    def write(
        self,
        save: Callable[[Path], None],
        path: Any,
        overwrite: bool,
        index: Callable[[], Arrays] = dict,
    ) -> None:
        """Runs Keras's `save` or `save_weights`, all or nothing, in the first process."""
        large = {id(v): v for owner in self._owners for v in owner.variables if tables.is_large(v)}
        blocks = (
            (variable, *block)
            for variable in large.values()
            for block in tables.blocks(variable, self._shape(variable)[0])
        )
        with sharding.jointly(blocks) as is_first:
            if not is_first:
                return
            with atomic.replacing(path, overwrite) as target, self._left_empty() as places:
                save(target)
                if target.suffix == ".keras":
                    _finish_archive(target, places, blocks, index())
                else:
                    with target.open("r+b") as file:
                        _fill_in(file, places, blocks)

    def read_in_blocks(self) -> None:
        """Has Keras's loading, which is under way, write the large variables in place."""

        def load(owner: Any, store: Any) -> None:
            del vars(owner)["load_own_variables"]
            if len(store.keys()) != len(owner.variables):
                owner.load_own_variables(store)  # Keras says what is wrong.
                return
            for place, variable in enumerate(owner.variables):
                if tables.is_large(variable):
                    self.assign(variable, keras_internals.stored_dataset(store, str(place)))
                else:
                    variable.assign(store[str(place)])

        for owner in self._owners:
            vars(owner)["load_own_variables"] = partial(load, owner)

    def assign(self, variable: keras.Variable, values: Any) -> None:
        """Sets a variable from an array or an HDF5 dataset."""
        if (given := tuple(np.shape(values))) != (shape := self._shape(variable)):
            raise ValueError(f"{variable.path} has the shape {shape}, not {given}.")
        if tables.is_large(variable) and isinstance(values, np.ndarray | h5py.Dataset):
            tables.fill(variable, shape[0], lambda start, stop: values[start:stop])
        else:
            variable.assign(values)

    def fetch(self, variable: keras.Variable) -> np.ndarray:
        """A variable as one array on the host."""
        if not tables.is_sharded(variable):
            return variable.numpy()
        values = np.empty(self._shape(variable), variable.dtype)
        for rows, block in tables.blocks(variable, len(values)):
            values[rows] = block
        return values

    def _shape(self, variable: keras.Variable) -> tuple[int, ...]:
        shape = tuple(variable.shape)
        return (self._num_nodes, *shape[1:]) if tables.is_sharded(variable) else shape

    @contextlib.contextmanager
    def _left_empty(self) -> Iterator[Places]:
        """Has Keras's saving only declare the large variables, which takes no room in HDF5."""
        places: Places = {}

        def save(owner: Any, store: Any) -> None:
            for place, variable in enumerate(owner.variables):
                if tables.is_large(variable):
                    shape, dtype = self._shape(variable), variable.dtype
                    path = keras_internals.declare_dataset(store, str(place), shape, dtype)
                    places.setdefault(id(variable), []).append(path)
                else:
                    store[str(place)] = variable

        for owner in self._owners:
            vars(owner)["save_own_variables"] = partial(save, owner)
        try:
            yield places
        finally:
            for owner in self._owners:
                del vars(owner)["save_own_variables"]


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[str]:
    """A large file's contents in a temporary folder: from an archive, Keras reads them whole."""
    with zipfile.ZipFile(path) as archive:
        if path.stat().st_size <= 4 * tables.BLOCK:
            # Keras would read damaged weights without a look at their checksum.
            for name in archive.namelist():
                check_member(archive, name)
            yield str(path)
            return
        with tempfile.TemporaryDirectory() as folder:
            archive.extractall(
                folder, [n for n in archive.namelist() if not n.startswith("index/")]
            )
            yield folder


def _fill_in(file: IO[bytes], places: Places, blocks: Blocks) -> None:
    with h5py.File(file, "r+") as weights:
        for variable, rows, block in blocks:
            for place in places[id(variable)]:
                weights[place][rows] = block


def _finish_archive(target: Path, places: Places, blocks: Blocks, index: Arrays) -> None:
    # HDF5 cannot be written into an archive. Its file has no name, so a kill leaves none behind.
    with (
        tempfile.TemporaryFile(dir=target.parent) as copy,
        tempfile.TemporaryFile(dir=target.parent) as weights,
    ):
        with target.open("rb") as file:
            shutil.copyfileobj(file, copy)
        with zipfile.ZipFile(copy) as outline:
            weights.write(outline.read(model_file.WEIGHTS))
            _fill_in(weights, places, blocks)
            model_file.write_archive(target, outline, weights, index)
