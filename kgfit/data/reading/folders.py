"""Folders with a file for each split, including OpenKE's and LibKGE's."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.facts import Facts
from kgfit.data.labels import in_one_piece
from kgfit.data.reading.files import plain_name
from kgfit.data.reading.sources import read_table
from kgfit.data.reading.triplets import read_facts
from kgfit.data.reading.values import SPLIT_WORDS

_SUFFIXES = {"", ".txt", ".tsv", ".csv", ".tab", ".del", ".parquet", ".jsonl", ".ndjson", ".json"}
_SUFFIXES |= {".nt", ".nq", ".ttl", ".trig"}
# The files that turn ids back into entities and relations, and which column holds the id.
_ID_FILES = {
    "2id.txt": ("entity2id.txt", "relation2id.txt", 1),  # OpenKE
    ".del": ("entity_ids.del", "relation_ids.del", 0),  # LibKGE
}


def read_folder(path: Any, **options: Any) -> dict[str, Facts]:
    """The facts of each split that has a file."""
    folder = Path(path).expanduser()
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Use `from_file`, or name its folder.")
    found = _split_files(folder)
    if "train" not in found:
        names = ", ".join(sorted(file.name for file in folder.iterdir())[:10]) or "nothing"
        raise ValueError(f"{folder} has no file named train, such as train.txt. It holds {names}.")
    order = [
        name for name in ("train", "valid", "test", "valid_false", "test_false") if name in found
    ]
    return {
        name: _labelled(read_facts(found[name], **options), found[name], options) for name in order
    }


def files_read(folder: Path) -> list[Path]:
    """The files that reading a folder opens."""
    return sorted(_split_files(folder).values())


def _split_files(folder: Path) -> dict[str, Path]:
    """For each split the plainest name: `train.txt`, then `train2id.txt`, then `my_train.txt`."""
    ranked: dict[str, dict[int, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file in sorted(folder.iterdir()):
        name = plain_name(file)
        if not file.is_file() or name.suffix not in _SUFFIXES or name.name[0] in ".~":
            continue
        words = re.findall("[a-z]+", name.stem.removesuffix("2id"))
        splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
        false = not {"negatives", "negative", "neg", "false"}.isdisjoint(words)
        if len(splits) == 1:
            rank = 2 * (len(words) > 1 + false) + name.name.endswith(tuple(_ID_FILES))
            ranked[splits[0] + "_false" * false][rank].append(file)
    best = {split: by_rank[min(by_rank)] for split, by_rank in ranked.items()}
    for split, files in best.items():
        if len(files) > 1:
            raise ValueError(
                f"{folder} has several {split} files: {', '.join(file.name for file in files)}. "
                "Keep one, or pass the files to `from_triplets`."
            )
    return {split: files[0] for split, files in best.items()}


def _labelled(facts: Facts, file: Path, options: dict[str, Any]) -> Facts:
    """The facts with labels for their ids, where the folder has files that give them."""
    for ending, (entities, relations, id_at) in _ID_FILES.items():
        maps = file.with_name(entities), file.with_name(relations)
        if file.name.endswith(ending) and all(path.exists() for path in maps):
            entity, relation = (_IdFile(path, id_at, options.get("encoding")) for path in maps)
            return replace(
                facts,
                head=entity.labels(facts.head),
                relation=relation.labels(facts.relation),
                tail=entity.labels(facts.tail),
            )
    return facts


class _IdFile:
    def __init__(self, path: Path, id_at: int, encoding: str | None) -> None:
        table = read_table(path, lambda cells: False, encoding=encoding)
        if len(table.filled()) != 2:
            raise ValueError(f"{path} must have two columns: a label and its id.")
        self._path = path
        self._ids, self._labels = (in_one_piece(table.labels(at)) for at in (id_at, 1 - id_at))
        if any(len(it.drop_null().unique()) < len(it) for it in (self._ids, self._labels)):
            raise ValueError(f"{path} repeats or lacks a label or an id.")

    def labels(self, ids: pa.ChunkedArray) -> pa.ChunkedArray:
        rows = pc.index_in(ids, value_set=self._ids)
        if rows.null_count:
            raise ValueError(f"{self._path} lacks the id {ids.filter(rows.is_null())[0].as_py()}.")
        return pc.take(self._labels, rows)
