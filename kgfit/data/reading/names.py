"""Tables that give display names and types to labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import Placeholder
from kgfit.data.labels import TEXT, in_one_piece
from kgfit.data.names import Names
from kgfit.data.reading import id_spaces
from kgfit.data.reading.bad_rows import is_missing_mark, whole_rows
from kgfit.data.reading.headers import neo4j_field, simplified
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.sources import read_table
from kgfit.data.reading.table import Table

_HEADERS = {
    "id": ("id", "identifier", "nodeindex", "entityid", "nodeid", "entity", "node", "qid", "iri"),
    "name": ("name", "displayname", "nodename", "entityname", "label", "lbl", "title", "text"),
    "type": (
        *("type", "nodetype", "entitytype", "kind", "category", "class"),
        *("labels", "types", "categories", "labelv"),
    ),
}
# Neo4j's own columns win over properties of the same name.
_RESERVED = {"ID": "id", "LABEL": "type", "_id": "id", "_labels": "type"}


def read_names(source: Any, id: Any, name: Any, type: Any, **options: Any) -> Names:
    """Reads the columns given, or those that the header shows, or else id, name, type in order."""
    if isinstance(source, Mapping) and all(isinstance(text, str) for text in source.values()):
        source = list(source.items())
    given, reading = {"id": id, "name": name, "type": type}, TableOptions(**options)
    table = read_table(source, _is_header, reading, list(given.values()))
    chosen = {role: column for role, column in given.items() if column is not None}
    if chosen and table.header is None:  # Any number of aliases may follow the chosen columns.
        table = replace(table, too_long=())
    elif table.too_long and table.header is None:
        raise table.error(
            f"The rows of {table.name} differ in length: {table.too_long[0].complaint}.",
            {"If other names follow the first": {"id": 0, "name": 1}},
        )
    table = whole_rows(table, {}, reading.skip_bad_rows)
    table = table if table.nodes is None else table.nodes.described(name=table.name)
    if not len(table := table.without_empty_rows()):
        raise ValueError(f"{table.name} holds no names.")
    positions = _positions(table, {role: table.position(it) for role, it in chosen.items()})
    if name is None and table.source.format != "rows":
        _refuse_types_as_names(table, positions)
    if (names := _names(table, positions)) is None:
        raise ValueError(f"{table.name} holds no ids.")
    return names


def names_of_nodes(nodes: Table) -> Names | None:
    """What a graph format's table of nodes says of them, as far as its header tells."""
    positions = _known(nodes.header or [])
    return _names(nodes, positions) if "id" in positions else None


def _positions(table: Table, chosen: dict[str, int]) -> dict[str, int]:
    known = _known(table.header or [])
    positions = {role: at for role, at in known.items() if at not in chosen.values()} | chosen
    rest = [at for at in table.filled() if at not in positions.values()]
    if not positions and len(rest) in (2, 3):
        positions = dict(zip(_HEADERS, rest, strict=False))
    elif "id" not in positions and len(rest) == 1:
        positions["id"] = rest[0]
    elif list(positions) == ["id"] and len(rest) == 1:
        positions["name"] = rest[0]
    if "id" not in positions or len(positions) < 2:
        raise table.error(
            f"{table.name} has {table.listed()}, and which hold ids, names and types is not clear.",
            {"To choose, as far as it has them": dict.fromkeys(_HEADERS, Placeholder("COLUMN"))},
        )
    return positions


def _refuse_types_as_names(table: Table, positions: dict[str, int]) -> None:
    """Names are nearly all different, and types are few."""
    if "name" not in positions or "name" in simplified(table.title(positions["name"])):
        return
    counts = {role: len(_text(table, at).unique().drop_null()) for role, at in positions.items()}
    named = int(table.is_given(positions["name"]).sum())
    if named < 4 or 2 * counts["name"] > named or counts.get("type", named) <= counts["name"]:
        return
    as_read = {role: table.title(at) for role, at in positions.items()}
    swap = {"id": "id", "name": "type", "type": "name"}
    raise table.error(
        f"Column {as_read['name']!r} of {table.name} seems to hold types, not names: its "
        f"{named:,} cells have only {counts['name']:,} distinct values.",
        {
            "If they are types": {swap[role]: title for role, title in as_read.items()},
            "If they are names": as_read,
        },
    )


def _names(table: Table, positions: dict[str, int]) -> Names | None:
    if not len(table := table.rows(table.is_given(positions["id"]))):
        return None
    ids = table.labels(positions["id"])
    names = _text(table, positions["name"]) if "name" in positions else None
    types = _types(_text(table, positions["type"])) if "type" in positions else None
    title = table.header[positions["id"]] if table.header else ""
    space = id_spaces.type_in(title) if "(" in title or types is None else types
    prefixed = in_one_piece(id_spaces.prefixed(space, ids))
    return Names(in_one_piece(ids), names, types, table.name, prefixed)


def _text(table: Table, position: int) -> pa.Array:
    column = table.values(position)
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.large_list(TEXT)), pa.scalar(";", TEXT))
    else:
        column = table.labels(position)
    if table.source.format != "rows":
        column = pc.if_else(is_missing_mark(column), None, column)
    return in_one_piece(column)


def _types(cells: pa.Array) -> pa.Array:
    """Neo4j's `:Tree:Shrub` and a printed list, `['Tree', 'Shrub']`, as `Tree;Shrub`."""
    by_colon = pc.replace_substring(pc.utf8_ltrim(cells, ":"), ":", ";")
    listed = pc.replace_substring_regex(cells, r"""^\[["']?|["']?\]$""", "")
    listed = pc.replace_substring_regex(listed, r"""["']?, ?["']?""", ";")
    cells = pc.if_else(pc.match_substring_regex(cells, r"^\[.*\]$"), listed, cells)
    cells = pc.if_else(pc.starts_with(cells, ":"), by_colon, cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _known(header: list[str]) -> dict[str, int]:
    reserved = [_RESERVED.get(neo4j_field(name) or name) for name in header]
    names = ["" if role else simplified(name) for role, name in zip(reserved, header, strict=True)]
    found = {role: [word for word in words if word in names] for role, words in _HEADERS.items()}
    known = {role: names.index(words[0]) for role, words in found.items() if words}
    return known | {role: at for at, role in enumerate(reserved) if role}


def _is_header(cells: list[str]) -> bool:
    known = _known(cells)
    return len(known) > 1 or "id" in map(simplified, cells[:1])
