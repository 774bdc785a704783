"""Labels that differ only in letter case, as they do in a table that people typed."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.facts import Facts
from kgfit.data.keys import first_equal
from kgfit.data.labels import as_seen, chained, in_one_piece, is_true, to_numpy
from kgfit.data.vocabulary import Vocabulary


def in_one_case(
    parts: Mapping[str, Facts],
    entities: Vocabulary | None = None,
    relations: Vocabulary | None = None,
) -> Mapping[str, Facts]:
    """The parts with one spelling for each label, if they were read with `merge_case=True`."""
    if not any(piece.merges_case for part in parts.values() for piece in part.pieces):
        return parts
    every = [it for part in parts.values() for it in (part, part.false) if it is not None]
    entity = Spellings([end for it in every for end in (it.head, it.tail)], entities)
    relation = Spellings([it.relation for it in every], relations)
    return {name: part.renamed(entity, relation) for name, part in parts.items()}


def in_case_of(facts: Facts, entities: Vocabulary, relations: Vocabulary) -> Facts:
    """The same for facts that join a graph, or are looked up in one."""
    return in_one_case({"train": facts}, entities, relations)["train"]


def first_in_any_case(labels: pa.Array) -> np.ndarray:
    """For each label, the position of the first one that differs from it at most in case."""
    return first_equal(to_numpy(pc.utf8_lower(as_seen(labels)).dictionary_encode().indices))


class Spellings:
    """One spelling for each label: that of a graph which has it, or else the most frequent.

    Args:
        columns: All the labels that will be respelled, with their repeats.
        known: The graph's entities or relations. A label or name that it has stays as it is.
    """

    def __init__(self, columns: Iterable[pa.ChunkedArray], known: Vocabulary | None) -> None:
        labels, counts = pc.value_counts(chained(columns).drop_null()).flatten()
        labels = labels.take(np.argsort(-to_numpy(counts), kind="stable"))
        settled = [] if known is None or known.is_numbered else [known.labels, known.names]
        taken = chained(column.drop_null() for column in settled if column is not None)
        self._given = labels.filter(~is_true(pc.is_in(labels, value_set=in_one_piece(taken))))
        ranked = in_one_piece(chained([taken, self._given]))
        self._chosen = ranked.take(first_in_any_case(ranked)[len(taken) :])

    def __call__(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.coalesce(self._chosen.take(pc.index_in(column, value_set=self._given)), column)
