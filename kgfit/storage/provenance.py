"""Where the facts of a saved model came from, read without loading the model."""

from __future__ import annotations

import contextlib
import hashlib
import json
import operator
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph
    from kgfit.data.vocabulary import Vocabulary

_GRAPH = "assets/graph"
_NO_MODEL = zipfile.BadZipFile, FileNotFoundError, KeyError, TypeError, ValueError


def is_model_of(path: Path, graph: KnowledgeGraph) -> bool:
    """Whether `path` holds a model of the source that `graph` was read from, however it changed."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = _record(archive)["sources"]
            given, updates = operator.itemgetter("sources", "updates")(graph.summary())
            if _record(archive).get("updates", []) != updates:
                return False
            if not saved or saved.keys() != given.keys():
                return False
            if all(_each(saved, "path_digest") + _each(given, "path_digest")):
                return _each(saved, "path_digest") == _each(given, "path_digest")
            # Without a path there is only the name, and many graphs are called train.txt.
            return _each(saved, "name") == _each(given, "name") and all(
                _mostly_within(archive, labels) for labels in (graph.entities, graph.relations)
            )
    except _NO_MODEL:
        return False


def source_of(path: Path) -> str:
    """A digest of the paths that a model's facts were read from, or else of the model's own."""
    digests: list[str | None] = []
    with contextlib.suppress(*_NO_MODEL), zipfile.ZipFile(path) as archive:
        digests = _each(_record(archive)["sources"], "path_digest")
    known = digests if digests and all(digests) else path.resolve()
    return hashlib.sha256(ascii(known).encode()).hexdigest()[:16]


def _record(archive: zipfile.ZipFile) -> dict[str, Any]:
    return json.loads(archive.read(f"{_GRAPH}/graph.json"))["record"]


def _each(sources: dict[str, dict[str, Any]], key: str) -> list[str | None]:
    return [sources[split].get(key) for split in sorted(sources)]


def _mostly_within(archive: zipfile.ZipFile, vocabulary: Vocabulary) -> bool:
    """Whether `vocabulary` still has most of the labels of its kind in the saved model."""
    with archive.open(f"{_GRAPH}/{vocabulary.kind}.parquet") as file:
        labels = pq.ParquetFile(file).read()["label"]
    return bool((vocabulary.find(labels) >= 0).mean() > 0.5)
