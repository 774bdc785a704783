"""Facts as columns of labels: what every reader gives, and what graphs are indexed from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.keys import first_equal
from kgfit.data.labels import TEXT, as_seen
from kgfit.data.triplets import read_only
from kgfit.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class Facts:
    """Columns of labels, with optional weights, the unused columns, and how they were read."""

    head: pa.ChunkedArray
    relation: pa.ChunkedArray
    tail: pa.ChunkedArray
    weights: np.ndarray | None = None
    others: dict[str, Any] | None = None
    source: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.relation)

    def ids(self, entities: Vocabulary, relations: Vocabulary) -> np.ndarray:
        """The facts as `(n, 3)` ids of existing vocabularies."""
        ends = entities.ids(_chained([self.head, self.tail]))
        columns = [ends[: len(self)], relations.ids(self.relation), ends[len(self) :]]
        return read_only(np.stack(columns, axis=1))


def index(parts: list[Facts]) -> tuple[Vocabulary, Vocabulary, list[np.ndarray]]:
    """New vocabularies, as a rule in order of first appearance, and each part's ids `(n, 3)`."""
    # In files, editors and copying change how accents and spaces are stored.
    merge = any(part.source for part in parts)
    entity_columns = [column for part in parts for column in (part.head, part.tail)]
    entities, ends = _number(entity_columns, "entity", merge)
    relations, middles = _number([part.relation for part in parts], "relation", merge)
    columns = zip(ends[::2], middles, ends[1::2], strict=True)
    return entities, relations, [read_only(np.stack(three, axis=1)) for three in columns]


def _number(
    columns: list[pa.ChunkedArray], kind: str, merge_lookalikes: bool
) -> tuple[Vocabulary, list[np.ndarray]]:
    encoded = _chained(columns).dictionary_encode().combine_chunks()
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


def _chained(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT)
