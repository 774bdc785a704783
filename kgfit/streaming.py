"""Move large tables to and from Keras's files in blocks, where Keras would copy them whole."""

import contextlib
import os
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
from keras.src.saving.saving_lib import safe_get_h5_dataset

from kgfit import distribution, tables
from kgfit.storage import atomic

_WEIGHTS = "model.weights.h5"
_CHUNK = 2**22

#: Where each large variable belongs in the weights file, by the variable's `id`.
Places = dict[int, list[str]]
Blocks = Iterator[tuple[keras.Variable, slice, np.ndarray]]


def write(model: Any, save: Callable[[Path], None], path: Any, overwrite: bool) -> None:
    """Runs Keras's `save` or `save_weights` for `path`, all or nothing, in the first process."""
    owners = _owners(model)
    large = {id(v): v for owner in owners for v in owner.variables if tables.is_large(v)}
    blocks = (
        (variable, *block)
        for variable in large.values()
        for block in tables.blocks(variable, saved_shape(model, variable)[0])
    )
    with distribution.jointly(blocks) as is_first:
        if not is_first:
            return
        with atomic.replacing(path, overwrite) as target, _left_empty(model, owners) as places:
            if not large:
                save(target)
            elif target.suffix == ".keras":
                _write_archive(save, target, places, blocks)
            else:
                save(target)
                with target.open("r+b") as file:
                    _fill_in(file, places, blocks)


def read_in_blocks(model: Any) -> None:
    """Has Keras's loading, which is under way, write the large variables in place."""

    def load(owner: Any, store: Any) -> None:
        del vars(owner)["load_own_variables"]
        if len(store.keys()) != len(owner.variables):
            owner.load_own_variables(store)  # Keras says what is wrong.
            return
        for number, variable in enumerate(owner.variables):
            if tables.is_large(variable):
                assign(model, variable, safe_get_h5_dataset(store._h5_entry_group, str(number)))
            else:
                variable.assign(store[str(number)])

    for owner in _owners(model):
        vars(owner)["load_own_variables"] = partial(load, owner)


@contextlib.contextmanager
def unpacked(path: str | os.PathLike[str]) -> Iterator[str]:
    """A model file's contents in a temporary folder: from an archive, Keras reads all at once."""
    with zipfile.ZipFile(path) as archive:
        stored = (member.compress_type == zipfile.ZIP_STORED for member in archive.infolist())
        if Path(path).stat().st_size <= 4 * tables.BLOCK or not all(stored):
            yield os.fspath(path)  # Keras also has the guards for what unpacks to far more.
            return
        with tempfile.TemporaryDirectory() as folder:
            archive.extractall(folder)
            yield folder


def saved_shape(model: Any, variable: keras.Variable) -> tuple[int, ...]:
    """The variable's shape without the rows that even out the devices' shares."""
    shape = tuple(variable.shape)
    return (model.num_nodes, *shape[1:]) if tables.is_sharded(variable) else shape


def assign(model: Any, variable: keras.Variable, values: Any) -> None:
    """Sets a variable from an array or an HDF5 dataset."""
    if (given := tuple(np.shape(values))) != (shape := saved_shape(model, variable)):
        raise ValueError(f"{variable.path} has the shape {shape}, not {given}.")
    if tables.is_large(variable) and isinstance(values, np.ndarray | h5py.Dataset):
        tables.fill(variable, shape[0], lambda start, stop: values[start:stop])
    else:
        variable.assign(values)


def fetched(model: Any, variable: keras.Variable) -> np.ndarray:
    """A variable as one array on the host."""
    if not tables.is_sharded(variable):
        return variable.numpy()
    values = np.empty(saved_shape(model, variable), variable.dtype)
    for rows, block in tables.blocks(variable, len(values)):
        values[rows] = block
    return values


def _owners(model: Any) -> list[Any]:
    """The tables and optimizers that have a large variable."""
    optimizer = getattr(model, "optimizer", None)
    owners = model.node_emb, model.rel_emb, optimizer, getattr(optimizer, "inner_optimizer", None)
    return [
        owner
        for owner in owners
        if owner is not None
        and not getattr(owner, "lora_enabled", False)
        and any(map(tables.is_large, owner.variables))
    ]


@contextlib.contextmanager
def _left_empty(model: Any, owners: list[Any]) -> Iterator[Places]:
    """Has Keras's saving only declare the large variables, which takes no room in HDF5."""
    places: Places = {}

    def save(owner: Any, store: Any) -> None:
        for number, variable in enumerate(owner.variables):
            if tables.is_large(variable):
                shape = saved_shape(model, variable)
                empty = store._h5_entry_group.create_dataset(str(number), shape, variable.dtype)
                places.setdefault(id(variable), []).append(empty.name)
            else:
                store[str(number)] = variable

    for owner in owners:
        vars(owner)["save_own_variables"] = partial(save, owner)
    try:
        yield places
    finally:
        for owner in owners:
            del vars(owner)["save_own_variables"]


def _fill_in(file: IO[bytes], places: Places, blocks: Blocks) -> None:
    with h5py.File(file, "r+") as weights:
        for variable, rows, block in blocks:
            for place in places[id(variable)]:
                weights[place][rows] = block


def _write_archive(
    save: Callable[[Path], None], target: Path, places: Places, blocks: Blocks
) -> None:
    # HDF5 cannot be written into an archive. Its file has no name, so a kill leaves none behind.
    save(target)
    with (
        tempfile.TemporaryFile(dir=target.parent) as outline,
        tempfile.TemporaryFile(dir=target.parent) as weights,
    ):
        with target.open("rb") as file:
            shutil.copyfileobj(file, outline, _CHUNK)
        with zipfile.ZipFile(outline) as small, zipfile.ZipFile(target, "w") as archive:
            weights.write(small.read(_WEIGHTS))
            _fill_in(weights, places, blocks)
            weights.seek(0)
            for name in small.namelist():
                source = weights if name == _WEIGHTS else small.open(name)
                with source, archive.open(name, "w", force_zip64=True) as member:
                    shutil.copyfileobj(source, member, _CHUNK)
