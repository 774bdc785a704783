"""What a run keeps on disk so that it can be killed and carry on."""

import glob
import hashlib
import itertools
import json
import shutil
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kgfit import __version__
from kgfit.data.graph import KnowledgeGraph
from kgfit.storage.atomic import replacing
from kgfit.storage.provenance import is_model_of


class Checkpoints:
    """A folder beside `out`, named after the graph and the settings, so no other run reads it."""

    def __init__(self, out: Path, graph: KnowledgeGraph, settings: Any) -> None:
        self._out = out
        self.folder = out.with_name(f"{out.name}.checkpoint-{digest(graph, settings)}")

    def write(self, stage: str, notes: Any, arrays: Sequence[Any] = ()) -> None:
        """Replaces, all or nothing, a stage's JSON `notes` and its arrays."""
        self.folder.mkdir(exist_ok=True)
        for left_by_a_kill in self.folder.glob(".partial-*"):
            left_by_a_kill.unlink(missing_ok=True)
        with replacing(self.folder / f"{stage}.npz") as partial:
            np.savez(partial, *arrays, notes=json.dumps(notes))

    def read(self, stage: str) -> tuple[Any, list[np.ndarray]] | None:
        """What `write` was last given, if anything."""
        path = self.folder / f"{stage}.npz"
        if not path.exists():
            return None
        try:
            with path.open("rb") as stream, np.load(stream) as file:
                arrays = [file[f"arr_{number}"] for number in range(len(file) - 1)]
                return json.loads(str(file["notes"])), arrays
        except ValueError, KeyError, EOFError, zipfile.BadZipFile:
            warnings.warn(f"The checkpoint {path} is damaged, so it is not used.", stacklevel=2)
            return None

    def remove(self) -> None:
        """Removes the folder, and what a kill during the saving of `out` left beside it."""
        for partial in self._out.parent.glob(f".partial-{'?' * 8}-{glob.escape(self._out.name)}"):
            partial.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def interrupted_path(out: Path, graph: KnowledgeGraph) -> Path:
    """Where an unfinished model goes beside `out`. It replaces only one of the same source."""
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (out.with_suffix(f".interrupted{number}.keras") for number in numbers)
    return next(
        path
        for path in paths
        if not (path.is_symlink() or (path.exists() and not is_model_of(path, graph)))
    )


def digest(graph: KnowledgeGraph, settings: Any) -> str:
    """Changes with whatever the weights depend on."""
    splits = graph.train, graph.valid, graph.test
    sizes = graph.num_nodes, graph.num_relations, *map(len, splits)
    state = hashlib.sha256(repr((__version__, settings, sizes)).encode())
    for facts in splits:
        state.update(np.ascontiguousarray(facts).data)
        state.update(b"" if facts.weights is None else facts.weights.tobytes())
    return state.hexdigest()[:16]
