"""From columns of labels to vocabularies and ids."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgfit.data.errors import counted
from kgfit.data.facts import Facts
from kgfit.data.keys import first_equal
from kgfit.data.labels import as_seen, chained
from kgfit.data.reading.doubts import Doubts
from kgfit.data.splitting import split_marks
from kgfit.data.triplets import read_only
from kgfit.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph


class Indexed(NamedTuple):
    entities: Vocabulary
    relations: Vocabulary
    splits: dict[str, tuple[np.ndarray, np.ndarray | None]]  # Ids `(n, 3)`, and weights.
    record: dict[str, Any]  # For the summary.


def indexed(parts: Mapping[str, Facts]) -> Indexed:
    """New vocabularies, as a rule in order of first appearance, and the ids of each split."""
    if not parts.get("train"):
        raise ValueError(_no_facts(parts.get("train")))
    splits = _with_false_splits(parts)
    # In files, editors and copying change how accents and spaces are stored.
    pieces = [piece for part in parts.values() for piece in part.pieces]
    merge = any(piece.source.is_file and not piece.is_exact for piece in pieces)
    entity_columns = [column for part in splits.values() for column in (part.head, part.tail)]
    entities, ends = _number(entity_columns, "entity", merge)
    relations, middles = _number([part.relation for part in splits.values()], "relation", merge)
    columns = zip(splits, ends[::2], middles, ends[1::2], strict=True)
    ids = {name: read_only(np.stack(three, axis=1)) for name, *three in columns}
    Doubts(entities, relations, ids).check(parts)
    record: dict[str, Any] = {"sources": _sources(parts)}
    if scopes := [part.blank_scope for part in parts.values() if part.blank_scope]:
        record["blank_scopes"] = scopes
    weighted = {name: (ids[name], part.weights) for name, part in splits.items()}
    return Indexed(*_named(entities, relations, parts.values()), weighted, record)


def appended(graph: KnowledgeGraph, facts: Facts) -> Indexed:
    """A graph's vocabularies followed by the new labels of the facts, and the ids of those."""
    splits = _with_false_splits({"train": facts})
    entities, relations = graph.entities, graph.relations
    for part in splits.values():
        entities = entities.extended(part.head).extended(part.tail)
        relations = relations.extended(part.relation)
    ids = {name: part.ids(entities, relations) for name, part in splits.items()}
    known = graph.num_nodes, graph.num_relations
    Doubts(entities, relations, ids, known).check({"train": facts})
    weighted = {name: (ids[name], part.weights) for name, part in splits.items()}
    return Indexed(*_named(entities, relations, [facts]), weighted, {})


def _no_facts(train: Facts | None) -> str:
    sources = (
        [piece.source for piece in train.pieces if piece.source.is_file]
        if train is not None
        else []
    )
    message = f"{sources[0].name if sources else 'The training data'} holds no facts"
    if literals := sum(source.literals for source in sources):
        return f"{message} between entities: {counted(literals, 'literal')} left out."
    return f"{message}."


def _with_false_splits(parts: Mapping[str, Facts]) -> dict[str, Facts]:
    """The parts and their false rows: those of the test in `test_false`, the rest in the other."""
    false: dict[str, list[Facts]] = {"valid_false": [], "test_false": []}
    for name, part in parts.items():
        if name in false:
            false[name].append(part)
        if not part.false:
            continue
        is_test = np.full(len(part.false), name.startswith("test"))
        if part.split_piece and (column := part.split_piece.split_column) in part.false.others:
            marks = split_marks(part.false.others[str(column)])
            is_test = is_test if marks is None else marks == 2
        false["valid_false"].append(part.false.rows(~is_test))
        false["test_false"].append(part.false.rows(is_test))
    return dict(parts) | {name: Facts.joined(found) for name, found in false.items() if any(found)}


def _named(
    entities: Vocabulary, relations: Vocabulary, parts: Iterable[Facts]
) -> tuple[Vocabulary, Vocabulary]:
    """The vocabularies with the names and types that came with the parts."""
    for names in (names for part in parts for names in part.names):
        entities, relations = names.filled_in(entities, relations)
    return entities, relations


def _sources(parts: Mapping[str, Facts]) -> dict[str, dict[str, Any]]:
    """What the summary says of each file, under "train", "train 2" and so on."""
    return {
        name + f" {number}" * (number > 1): piece.source.to_json()
        for name, part in parts.items()
        for number, piece in enumerate(part.pieces, 1)
        if piece.source.is_worth_reporting
    }


def _number(
    columns: list[pa.ChunkedArray], kind: str, merge_lookalikes: bool
) -> tuple[Vocabulary, list[np.ndarray]]:
    encoded = chained(columns).dictionary_encode().combine_chunks()
    labels, ids = encoded.dictionary, encoded.indices.to_numpy()
    if merge_lookalikes and not (seen := as_seen(labels)).equals(labels):
        merged = seen.dictionary_encode().indices.to_numpy()
        labels, ids = labels.take(np.unique(first_equal(merged))), merged[ids]
    # Labels that are the numbers 0 to n - 1 become those ids, so arrays of them mean the same.
    if len(labels) and labels[0].as_py().isdecimal():
        own = Vocabulary.numbered(len(labels), kind)
        if (numbers := own.find(labels)).min() >= 0:
            labels, ids = own.labels, numbers[ids]
    ends = np.cumsum([len(column) for column in columns])
    return Vocabulary(labels, kind), np.split(ids, ends[:-1])
