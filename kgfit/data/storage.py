"""A graph as a folder of Parquet files and one JSON file. Reading it runs no code from it."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.attributes.columns import Attributes
from kgfit.data.labels import to_numpy
from kgfit.data.triplets import read_only
from kgfit.data.vocabulary import Vocabulary

FORMAT_VERSION = 1
MANIFEST = "graph.json"

_ROLES = ("head", "relation", "tail")


def holds_graph(folder: Any) -> bool:
    """Whether `write` made this folder."""
    return all(Path(folder, name).expanduser().exists() for name in (MANIFEST, "entity.parquet"))


def write(
    folder: Any,
    vocabularies: Sequence[Vocabulary],
    splits: dict,
    record: dict,
    attributes: Attributes,
) -> None:
    """Writes the manifest last, so that an interrupted write is never taken for a graph."""
    import pyarrow.parquet as pq  # Slow to import, and a predictor seldom needs it.

    tables, manifest = {}, {"format_version": FORMAT_VERSION, "record": record}
    for vocabulary in vocabularies:
        labels = None if vocabulary.is_numbered else vocabulary.labels
        columns = {"label": labels, "name": vocabulary.names, "type": vocabulary.types}
        tables[vocabulary.kind] = columns
    for name, (ids, weights) in splits.items():
        if len(ids):
            tables[name] = dict(zip(_ROLES, ids.T, strict=True), weight=weights)
    if attributes:
        manifest["attributes"], tables["attributes"] = attributes.stored()
    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / MANIFEST).exists():
        for name in tables:
            if (path := folder / f"{name}.parquet").exists():
                raise FileExistsError(f"{path} is no part of a saved graph. Choose another folder.")
    (folder / MANIFEST).write_text("{}")
    for name, columns in tables.items():
        table = pa.table({key: column for key, column in columns.items() if column is not None})
        path = folder / f"{name}.parquet"
        pq.write_table(table, path, use_dictionary=False, write_page_checksum=True)
    sizes = {vocabulary.kind: len(vocabulary) for vocabulary in vocabularies}
    sizes |= {name: len(ids) for name, (ids, _) in splits.items()}
    if attributes:
        sizes["attributes"] = sum(len(column.ids) for column in attributes.columns)
    (folder / MANIFEST).write_text(json.dumps(manifest | {"sizes": sizes}))


def read[Graph](build: Callable[..., Graph], folder: Any, split_names: Sequence[str]) -> Graph:
    """Calls `build` with the vocabularies, splits and record, after checking them."""
    folder = Path(folder).expanduser()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if (version := manifest["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"its format is {version!r}, not {FORMAT_VERSION}. Upgrade kgfit.")
        sizes = manifest["sizes"]
        vocabularies = [_vocabulary(folder, kind, sizes[kind]) for kind in ("entity", "relation")]
        splits = {name: _split(folder, name, sizes[name]) for name in split_names if sizes[name]}
        attributes = None
        if "attributes" in manifest:
            table = _table(folder, "attributes", sizes["attributes"])
            attributes = Attributes.restored(manifest["attributes"], table, sizes["entity"])
        return build(*vocabularies, splits, manifest["record"], attributes=attributes)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{folder} holds no graph that can be read: {cause}") from error


def _table(folder: Path, name: str, size: int) -> dict[str, pa.ChunkedArray]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(folder / f"{name}.parquet", page_checksum_verification=True) as file:
        if file.metadata.num_columns and file.metadata.num_rows != size:
            raise ValueError(f"{name}.parquet has {file.metadata.num_rows} rows, not {size}.")
        table = file.read()
    table.validate(full=True)
    return dict(zip(table.column_names, table.columns, strict=True))


def _vocabulary(folder: Path, kind: str, size: int) -> Vocabulary:
    columns = _table(folder, kind, size)
    names, types = columns.get("name"), columns.get("type")
    if (labels := columns.get("label")) is None:
        return Vocabulary.numbered(size, kind).described(names, types)
    if labels.null_count or len(labels.unique()) != size:
        raise ValueError(f"{kind}.parquet has missing or repeated labels.")
    return Vocabulary(labels, kind, names, types)


def _split(folder: Path, name: str, size: int) -> tuple[np.ndarray, np.ndarray | None]:
    columns = {key: to_numpy(column) for key, column in _table(folder, name, size).items()}
    return read_only(np.stack([columns[role] for role in _ROLES], axis=1)), columns.get("weight")
