"""Folders with files for each split, including OpenKE's and LibKGE's."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data import paths, storage
from kgfit.data.errors import ReadingError, some
from kgfit.data.facts import Facts
from kgfit.data.keys import first_equal
from kgfit.data.labels import in_one_piece
from kgfit.data.reading.bad_rows import whole_rows
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.sources import read_table
from kgfit.data.reading.split_files import PART_WORDS, split_named_by
from kgfit.data.reading.triplets import read_splits

_SPLITS = ("train", "valid", "test", "valid_false", "test_false", "train_false")
# The files that turn ids back into entities and relations, and which column holds the id.
_ID_FILES = {
    "2id.txt": ("entity2id.txt", "relation2id.txt", 1),  # OpenKE
    ".del": ("entity_ids.del", "relation_ids.del", 0),  # LibKGE
}
_RELATION_LISTS = {"relation2id.txt": 1, "relations.dict": 0}


def read_folder(path: Any, **options: Any) -> dict[str, Facts]:
    """The facts of each split that has files; or, of a folder of parts, all as training facts."""
    folder = Path(path).expanduser()
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Use `from_file`, or name its folder.")
    found = _split_files(folder)
    if "train" not in found:
        names = some(sorted(file.name for file in folder.iterdir())) or "nothing"
        raise ValueError(
            f"{folder} has no file named train, such as train.txt. It holds {names}. Name one "
            "file, or several with a pattern such as '*.csv'."
        )
    encoding = options.get("encoding")
    parts = read_splits({name: found[name] for name in _SPLITS if name in found}, **options)
    for name, facts in parts.items():
        parts[name] = _labelled(_in_listed_order(facts, folder, encoding), found[name][0], encoding)
    if (false := parts.pop("train_false", None)) is not None:  # They too serve calibration.
        parts["valid_false"] = Facts.joined(
            [it for it in (parts.get("valid_false"), false) if it is not None]
        )
    read = set(_files_read(folder))
    unread = [it.name for it in sorted(folder.iterdir()) if it not in read and _may_hold_data(it)]
    first, *others = parts["train"].pieces
    first = replace(first, source=replace(first.source, unread=tuple(unread)))
    return parts | {"train": replace(parts["train"], pieces=(first, *others))}


def input_files(data: paths.Paths) -> list[Path]:
    """The existing files that reading `data` opens. A dataset's name and `-` have none."""
    found = [it for it in paths.expanded(data) if it != paths.STANDARD_INPUT and it.exists()]
    return [file for path in found for file in (_files_read(path) if path.is_dir() else [path])]


def _files_read(folder: Path) -> list[Path]:
    if storage.holds_graph(folder):
        return paths.files_under(folder)
    files = [file for found in _split_files(folder).values() for file in found]
    maps = [path for file in files for path in _id_files(file)[:2]]
    lists = [folder / name for name in _RELATION_LISTS if (folder / name).exists()]
    return list(dict.fromkeys([*files, *maps, *lists]))


def _split_files(folder: Path) -> dict[str, list[Path]]:
    """For each split the plainest name: `train.txt`, then `train2id.txt`, then `my_train.txt`."""
    ranked: dict[str, dict[int, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.iterdir()):
        split, is_plain = split_named_by(path)
        if split and (_may_hold_data(path) or paths.parts_in(path)):
            rank = 2 * (not is_plain) + paths.plain_name(path).name.endswith(tuple(_ID_FILES))
            ranked[split][rank].append(path)
    best = {split: by_rank[min(by_rank)] for split, by_rank in ranked.items()}
    for split, files in best.items():
        words = [re.findall("[a-z]+", file.name.lower()) for file in files]
        if sum(map(PART_WORDS.isdisjoint, words)) > 1:
            raise ValueError(
                f"{folder} has several {split} files: {some([file.name for file in files])}. Keep "
                f"one, or if they are parts of one list, name them {split}_part1, {split}_part2..."
            )
    if "train" not in best and (parts := paths.parts_in(folder)):
        return {"train": parts}
    return {
        split: [file for path in files for file in paths.parts_in(path) or [path]]
        for split, files in best.items()
    }


def _may_hold_data(path: Path) -> bool:
    is_hidden = path.name.startswith((".", "_", "~"))
    return path.is_file() and not is_hidden and paths.plain_name(path).suffix in paths.DATA_SUFFIXES


def _id_files(file: Path) -> tuple[Any, ...]:
    """The files of entities and of relations that go with a file of ids, and the ids' column."""
    for ending, (entities, relations, id_at) in _ID_FILES.items():
        maps = file.with_name(entities), file.with_name(relations)
        if file.name.endswith(ending) and all(path.exists() for path in maps):
            return *maps, id_at
    return ()


def _labelled(facts: Facts, file: Path, encoding: str | None) -> Facts:
    """The facts with labels for their ids, where the folder has files that give them."""
    if not (found := _id_files(file)):
        return facts
    entity, relation = (_IdFile(path, found[2], encoding) for path in found[:2])
    return _settled(facts.relabelled(entity.labels_of, relation.labels_of))


def _in_listed_order(facts: Facts, folder: Path, encoding: str | None) -> Facts:
    """Many published folders are head, tail, relation, as their list of relations shows."""
    lists = [name for name in _RELATION_LISTS if (folder / name).exists()]
    if not lists or not len(facts) or not all(piece.assumes_order for piece in facts.pieces):
        return facts
    try:
        listed = _IdFile(folder / lists[0], _RELATION_LISTS[lists[0]], encoding).labels
    except ValueError:  # The facts do not need the list.
        return facts
    middle, last = (pc.all(pc.is_in(it, listed)).as_py() for it in (facts.relation, facts.tail))
    return _swapped(facts) if last and not middle else facts


def _swapped(facts: Facts) -> Facts:
    pieces = []
    for piece in facts.pieces:
        titles = dict(piece.source.columns or {})
        titles["relation"], titles["tail"] = titles["tail"], titles["relation"]
        pieces.append(replace(piece, source=replace(piece.source, columns=titles)))
    false = None if facts.false is None else _swapped(facts.false)
    swapped = replace(facts, relation=facts.tail, tail=facts.relation, false=false)
    return _settled(replace(swapped, pieces=tuple(pieces)))


def _settled(facts: Facts) -> Facts:
    """The facts without doubts about their order, which the folder's lists have confirmed."""
    pieces = (
        replace(it, assumes_order=False, assumes_spelling=False, merges_case=bool(it.merges_case))
        for it in facts.pieces
    )
    return replace(facts, pieces=tuple(pieces))


class _IdFile:
    """A file of labels and their ids."""

    def __init__(self, path: Path, id_at: int, encoding: str | None) -> None:
        table = read_table(path, lambda cells: False, TableOptions(encoding=encoding))
        if len(table.filled()) != 2:
            raise table.error(f"{path} must have two columns: a label and its id.")
        try:
            whole_rows(replace(table, is_exact=True), {"id": id_at, "label": 1 - id_at}, False)
        except ReadingError as error:  # Skipping a row would leave facts without their label.
            raise ReadingError(error.problem, rows=error.rows) from None
        self._path = path
        self._ids, self.labels = (in_one_piece(table.labels(at)) for at in (id_at, 1 - id_at))
        for what, column in (("id", self._ids), ("label", self.labels)):
            first = first_equal(column.dictionary_encode().indices.to_numpy())
            if len(repeats := np.flatnonzero(first != np.arange(len(first)))):
                row = int(repeats[0])
                raise ValueError(
                    f"{path} gives the {what} {column[row].as_py()!r} twice, on "
                    f"{table.where(int(first[row]))} and {table.where(row)}. Make them differ."
                )

    def labels_of(self, ids: pa.ChunkedArray) -> pa.ChunkedArray:
        rows = pc.index_in(ids, value_set=self._ids)
        if rows.null_count:
            raise ValueError(f"{self._path} lacks the id {ids.filter(rows.is_null())[0].as_py()}.")
        return pc.take(self.labels, rows)
