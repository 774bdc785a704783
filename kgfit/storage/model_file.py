"""The model file: what it holds, and the checks that come before anything is built from it."""

import contextlib
import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np

from kgfit.data.knowledge import Knowledge
from kgfit.storage import migrations
from kgfit.storage.members import (
    ALWAYS_ALLOWED,
    Archive,
    Arrays,
    Members,
    arrays_in,
    check_member,
    open_aligned,
)

FORMAT_VERSION = 2
WEIGHTS = "model.weights.h5"
#: The class of the one model that has no tables.
PATH_RANKER = "kgfit>PathRanker"

_RECORD, _INDEX = "assets/record.json", "index/"
# Where Keras puts a built-in model's entity table and its relation table.
_TABLES = "layers/embedding/vars/0", "layers/embedding_1/vars/0"
# Keras would run code from a file that names one of these.
_CODE = {"__lambda__", "TorchModuleWrapper", "TFSMLayer"}
# The bytes in memory that a byte of Parquet may stand for.
_MOST_DECODED = 200
# HDF5 lets so many foreign bytes come first, so weights that start here are read in the archive.
_USER_BLOCK = 512


class ModelFile:
    """A model's file, once it is known to be ours, within bounds, and free of code."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no model file at {path}.")
        if not zipfile.is_zipfile(self.path):
            raise ValueError("it is not a model file, or it was cut short.")
        self.members = Archive(self.path)
        self.config = _json(self.members, "config.json") if "config.json" in self.members else {}
        #: The arguments of the model's constructor, and the name of its class.
        self.arguments, self.kind = (
            self.config.get("config", {}),
            str(self.config.get("registered_name")),
        )
        check_version(self.arguments.get("kgfit", {}).get("format_version", FORMAT_VERSION))
        if not self.config or _RECORD not in self.members:
            raise ValueError("it is not a kgfit model.")
        if holds_code(self.config):
            raise ValueError("it holds Python code, such as a lambda, and kgfit never runs any.")
        self._check_sizes()

    def record(self) -> tuple[dict[str, Any], Arrays]:
        return read_record(self.members, self.config)

    def index(self) -> Arrays:
        """What was derived for a predictor. A file of format 1 has none."""
        return arrays_in(self.members, _INDEX)

    def tables(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A built-in model's rows of entities and of relations, unless they take Keras to make."""
        index = self.index()
        if "encoded.nodes" in index:
            return index["encoded.nodes"], index["encoded.relations"]
        weights = self.members[WEIGHTS]
        places = index["tables"] if index else _places(io.BytesIO(weights))
        if not len(places):
            return None
        nodes, relations = (
            np.frombuffer(weights, np.float32, rows * width, offset).reshape(rows, width)
            for offset, rows, width in places.tolist()
        )
        return np.require(nodes, requirements="A"), np.array(relations)

    def knowledge(self) -> Knowledge:
        with naming_faults(self.path), tempfile.TemporaryDirectory() as folder:
            Path(folder, "graph").mkdir()
            for name in self.members:
                if name.startswith(("assets/graph/", "assets/fitted_")):
                    within = "graph" if name.startswith("assets/graph/") else ""
                    Path(folder, within, Path(name).name).write_bytes(self.members[name])
            return Knowledge.read(Path(folder))

    @property
    def can_be_linked(self) -> bool:
        """Whether the weights are large, and lie so that `linked` need not copy them."""
        import h5py

        is_large = self.members.size(WEIGHTS) > ALWAYS_ALLOWED
        # Windows lets few users make a link, and some shared disks refuse HDF5's lock.
        if is_large and os.name == "posix" and self.members.start(WEIGHTS) == _USER_BLOCK:
            with contextlib.suppress(OSError), h5py.File(self.path, "r"):
                return True
        return False

    @contextlib.contextmanager
    def linked(self) -> Iterator[str]:
        """A temporary folder for Keras to load, whose file of weights is a link to the archive."""
        before = self.path.stat()
        with (
            zipfile.ZipFile(self.path) as archive,
            tempfile.TemporaryDirectory() as folder,
            ThreadPoolExecutor(1) as pool,
        ):
            checked = pool.submit(check_member, archive, WEIGHTS)  # While Keras reads them.
            names = (name for name in archive.namelist() if not name.startswith((WEIGHTS, _INDEX)))
            archive.extractall(folder, names)
            Path(folder, WEIGHTS).symlink_to(self.path.resolve())
            try:
                yield folder
            finally:
                checked.result()
            if not os.path.samestat(before, self.path.stat()):
                raise ValueError("it was replaced while it was being read. Open it again.")

    def _check_sizes(self) -> None:
        """A small file must not make its reader allocate much."""
        sizes = _json(self.members, "assets/graph/graph.json")["sizes"]
        channels = self.arguments.get("hidden_channels", 1)
        for kind, name in (("entity", "num_nodes"), ("relation", "num_relations")):
            if self.arguments.get(name, sizes[kind]) != sizes[kind]:
                raise ValueError("its graph does not have the size of its weights.")
            if 2 * sizes[kind] * channels > max(self.members.size(WEIGHTS), ALWAYS_ALLOWED):
                raise ValueError(
                    f"it is too small for {sizes[kind]:,} rows of {channels:,} channels."
                )
        for name, count in sizes.items():
            is_split = name not in ("entity", "relation") and 12 * count > ALWAYS_ALLOWED
            if is_split and 12 * count > _MOST_DECODED * self.members.size(
                f"assets/graph/{name}.parquet"
            ):
                raise ValueError(f"it is too small for {count:,} facts.")


@contextlib.contextmanager
def naming_faults(path: str | os.PathLike[str]) -> Iterator[None]:
    """A damaged file can fail in any of the libraries that read it. This makes one line of that."""
    try:
        yield
    except FileNotFoundError, PermissionError, MemoryError:
        raise
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, TypeError) and cause.__context__:  # Keras wraps it in pages.
            cause = cause.__context__
        line = str(cause).strip().partition("\n")[0].partition(" Full object")[0]
        reason = f"it lacks {line}." if isinstance(cause, KeyError) else line
        raise ValueError(f"Cannot open {path}: {reason}") from error


def check_version(version: Any) -> None:
    """Refuses a file that a later kgfit wrote."""
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise ValueError(
            f"the model has format version {version!r}, and this kgfit reads up to "
            f"{FORMAT_VERSION}. Upgrade kgfit."
        )


def holds_code(config: Any) -> bool:
    """Whether building a Keras configuration would run code that is in it."""
    if isinstance(config, dict):
        return str(config.get("class_name")) in _CODE or holds_code(list(config.values()))
    return isinstance(config, list | tuple) and any(map(holds_code, config))


def write_record(assets: Path, values: dict[str, Any], arrays: Arrays) -> None:
    (assets / "record.json").write_text(json.dumps(values), "utf-8")
    (assets / "record").mkdir()
    for name, array in arrays.items():
        np.save(assets / "record" / f"{name}.npy", array)


def read_record(members: Members, config: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
    """What `write_record` was given, from a file of any format version."""
    if "notes" in (values := _json(members, _RECORD)):
        return migrations.record_from_version_1(values, members, config)
    return values, arrays_in(members, "assets/record/")


def write_archive(
    target: Path, outline: zipfile.ZipFile, weights: IO[bytes], index: Arrays
) -> None:
    """Writes the archive that Keras made again, with these weights and a predictor's index."""
    arrays = {**index, "tables": _places(weights)}
    weights.seek(0)
    with zipfile.ZipFile(target, "w") as archive:
        with weights, open_aligned(archive, WEIGHTS, _USER_BLOCK) as member:
            shutil.copyfileobj(weights, member, 2**22)
        for name in outline.namelist():
            if name != WEIGHTS:
                with outline.open(name) as source, open_aligned(archive, name) as member:
                    shutil.copyfileobj(source, member, 2**22)
        for name, array in arrays.items():
            with open_aligned(archive, f"{_INDEX}{name}.npy") as member:
                np.save(member, array)


def _places(weights: IO[bytes]) -> np.ndarray:
    """The offset, rows and width of both tables in the weights; empty if they cannot be mapped."""
    import h5py

    with h5py.File(weights, "r") as file:
        tables = [file.get(name) for name in _TABLES]
        if all(
            t is not None and t.dtype == "<f4" and t.ndim == 2 and t.id.get_offset() for t in tables
        ):
            return np.array([(table.id.get_offset(), *table.shape) for table in tables])
    return np.empty((0, 3), int)


def _json(members: Members, name: str) -> Any:
    return json.loads(bytes(members[name]))
