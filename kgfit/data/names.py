"""Display names and types, on their way into a graph's vocabularies."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import Placeholder, ReadingError
from kgfit.data.labels import TEXT, is_true
from kgfit.data.vocabulary import Vocabulary, type_names


@dataclass(frozen=True)
class Names:
    """Rows of an id with its name and type. An id's first name counts, and all its types."""

    ids: pa.Array
    names: pa.Array | None
    types: pa.Array | None
    source: str = "The table"
    prefixed_ids: pa.Array | None = None  # As `separate_ids=True` spells them.
    kind: str | None = None  # "entity" or "relation", where the ids are known to be only those.

    def attached(self, entities: Vocabulary, relations: Vocabulary) -> list[Vocabulary]:
        """Both vocabularies with what the user's table says of them, which replaces the old."""
        named = self._both(entities, relations, replaces=True)
        if named[0] is entities and named[1] is relations:
            raise ReadingError(
                f"{self.source} names nothing in the graph: its ids are like "
                f"{self.ids[0].as_py()!r}, and the graph's like {entities.take([0])[0]!r}.",
                {"To choose the column of ids": {"id": Placeholder("COLUMN")}},
            )
        return named

    def filled_in(self, entities: Vocabulary, relations: Vocabulary) -> list[Vocabulary]:
        """Both vocabularies with these names and types where they have none."""
        return self._both(entities, relations, replaces=False)

    def _both(
        self, entities: Vocabulary, relations: Vocabulary, replaces: bool
    ) -> list[Vocabulary]:
        if self.kind == "relation":
            return [entities, self._described(relations, None, replaces)]
        named = self._described(entities, self.types, replaces)
        # Where entities and relations share labels such as "3", the table is about the entities.
        # An IRI means the same in both.
        shared = relations.labels.filter(entities.find(relations.labels) >= 0)
        if self.kind or pc.all(pc.match_substring(shared, "://")).as_py() is False:
            return [named, relations]
        return [named, self._described(relations, None, replaces)]

    def _described(self, known: Vocabulary, types: pa.Array | None, replaces: bool) -> Vocabulary:
        ids = known.find(self.ids)
        if (ids < 0).all() and self.prefixed_ids is not None:
            ids = known.find(self.prefixed_ids)
        if (ids < 0).all():
            return known

        def merged(new: pa.Array | None, old: pa.Array | None) -> pa.Array | None:
            if new is None or old is None:
                return old if new is None else new
            return pc.coalesce(new, old) if replaces else pc.coalesce(old, new)

        names = None if self.names is None else _first_of_each(ids, self.names, len(known))
        types = None if types is None else _all_of_each(ids, types, len(known))
        return known.described(merged(names, known.names), merged(types, known.types))


def _first_of_each(ids: np.ndarray, cells: pa.Array, size: int) -> pa.Array:
    """For each of `size` ids its first cell that is not empty, or null."""
    given = np.flatnonzero((ids >= 0) & is_true(cells.is_valid()))
    row = np.full(size, len(ids))
    np.minimum.at(row, ids[given], given)
    return cells.take(pa.array(row, mask=row == len(ids)))


def _all_of_each(ids: np.ndarray, types: pa.Array, size: int) -> pa.Array:
    """For each of `size` ids the types of all its rows in one cell, or null."""
    first = _first_of_each(ids, types, size)
    differs = pc.not_equal(first.take(ids.clip(0)), types)
    later = np.flatnonzero((ids >= 0) & is_true(differs))
    if not len(later):
        return first
    cells, more = first.to_pylist(), defaultdict(list)
    for id, cell in zip(ids[later].tolist(), types.take(later).to_pylist(), strict=True):
        more[id].append(cell)
    for id, others in more.items():
        cells[id] = ";".join(type_names(";".join([cells[id], *others])))
    return pa.array(cells, TEXT)
