"""Tables that give display names and types to labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import in_one_piece
from kgfit.data.reading.columns import listed, position_of, simplified
from kgfit.data.reading.sources import read_table
from kgfit.data.vocabulary import Vocabulary

_HEADERS = {
    "id": ("id", "identifier", "nodeindex", "entityid", "nodeid", "entity", "node", "qid", "iri"),
    "name": ("name", "displayname", "nodename", "entityname", "label", "title", "text"),
    "type": ("type", "nodetype", "entitytype", "kind", "category", "class"),
}


@dataclass(frozen=True)
class Names:
    source: str
    ids: pa.Array
    names: pa.Array | None
    types: pa.Array | None

    def attached(self, entities: Vocabulary, relations: Vocabulary) -> list[Vocabulary]:
        """Both vocabularies with what the table says of them. An id's first row counts."""
        named = [self._attached(entities, self.types)]
        # Where entities and relations share labels such as "3", the table is about the entities.
        shared = (entities.find(relations.labels) >= 0).any()
        named.append(relations if shared else self._attached(relations, None))
        if named[0] is entities and named[1] is relations:
            raise ValueError(
                f"{self.source} names nothing in the graph: its ids are like "
                f"{self.ids[0].as_py()!r}, and the graph's like {entities.take([0])[0]!r}. "
                "Choose the column with id=."
            )
        return named

    def _attached(self, vocabulary: Vocabulary, types: pa.Array | None) -> Vocabulary:
        ids = vocabulary.find(self.ids)
        known = np.flatnonzero(ids >= 0)
        if not len(known):
            return vocabulary
        row = np.full(len(vocabulary), len(ids))
        np.minimum.at(row, ids[known], known)
        rows = pa.array(row, mask=row == len(ids))

        def merged(new: pa.Array | None, old: pa.Array | None) -> pa.Array | None:
            if new is None:
                return old
            return new.take(rows) if old is None else pc.coalesce(new.take(rows), old)

        names = merged(self.names, vocabulary.names)
        return vocabulary.described(names, merged(types, vocabulary.types))


def read_names(source: Any, id: Any, name: Any, type: Any, **options: Any) -> Names:
    """Reads the columns given, or those that the header shows, or else id, name, type in order."""
    if isinstance(source, Mapping) and all(isinstance(text, str) for text in source.values()):
        source = list(source.items())
    given = {"id": id, "name": name, "type": type}
    table = read_table(source, _is_header, given.values(), **options).without_empty_rows()
    if not len(table):
        raise ValueError(f"{table.name} holds no names.")
    chosen = {role: position_of(table, it) for role, it in given.items() if it is not None}
    known = _known(table.header or [])
    positions = {role: at for role, at in known.items() if at not in chosen.values()} | chosen
    rest = [at for at in table.filled() if at not in positions.values()]
    if not positions and len(rest) in (2, 3):
        positions = dict(zip(given, rest, strict=False))
    elif "id" not in positions and len(rest) == 1:
        positions["id"] = rest[0]
    elif list(positions) == ["id"] and len(rest) == 1:
        positions["name"] = rest[0]
    if "id" not in positions or len(positions) < 2:
        raise ValueError(f"{table.name} has {listed(table)}. Choose with id=, name= and type=.")
    table = table.rows(table.labels(positions["id"]).is_valid().to_numpy())
    if not len(table):
        raise ValueError(f"{table.name} holds no ids.")
    columns = {role: in_one_piece(table.labels(at)) for role, at in positions.items()}
    return Names(table.name, columns["id"], columns.get("name"), columns.get("type"))


def _known(header: list[str]) -> dict[str, int]:
    neo4j = {"ID": "id", "LABEL": "type"}
    names = [neo4j.get(name.partition(":")[2].split("(")[0], simplified(name)) for name in header]
    found = {role: [word for word in words if word in names] for role, words in _HEADERS.items()}
    return {role: names.index(words[0]) for role, words in found.items() if words}


def _is_header(cells: list[str]) -> bool:
    known = _known(cells)
    return len(known) > 1 or "id" in map(simplified, cells[:1])
