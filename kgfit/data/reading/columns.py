"""Which columns are the head, the relation and the tail."""

from __future__ import annotations

import itertools
import numbers
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.reading.table import Table

ROLES = ("head", "relation", "tail")

# Header families in order of priority. Names are compared by `simplified`.
_FAMILY_NAMES = """
    startid/type/endid  _start/_type/_end  subject/predicate/object  node1/label/node2
    xindex/relation/yindex  head/relation/tail  source/metaedge/target  subj/pred/obj  sub/pred/obj
    src/rel/dst  entity1/relation/entity2  e1/rel/e2  lhs/rel/rhs
    sourcenode/edgetype/targetnode  headentity/relation/tailentity  source/edge/destination
    origin/relation/destination  s/p/o  h/r/t
"""
_FAMILIES = [family.split("/") for family in _FAMILY_NAMES.split()]
# These words also name the dates of a fact, so they yield to the others under any ending.
_LAST_FAMILIES = [["from", "relation", "to"], ["start", "type", "end"]]
# The words that name a relation column, beside any family's head and tail.
_SURE_RELATIONS = ["predicate", "relation", "relationship", "relationtype", "relationshiptype"]
_SURE_RELATIONS += ["reltype", "edgetype", "edgelabel", "metaedge"]
_RELATIONS = [*_SURE_RELATIONS, "rel", "pred", "property", "edge", "interaction", "type", "label"]
_NEO4J_END = re.compile(r":(START|END)_ID\b")
_ENDINGS = ("", "id", "index", "label", "name", "s")
_ORDER = [
    *itertools.product(_ENDINGS, _FAMILIES),
    *((ending, family) for family in _LAST_FAMILIES for ending in _ENDINGS),
]
_ALL_WORDS = {word + end for end, family in _ORDER for word in (*family, *_RELATIONS)}
_TRUE, _FALSE = {"true", "1", "yes"}, {"false", "0", "-1", "no"}
_WAY_OUT = "or pass columns= to read it as it is."


def simplified(name: Any) -> str:
    """A header without case, punctuation or Neo4j's id space: `:START_ID(Person)` is `startid`."""
    return re.sub(r"\(.*\)$|[\W_]", "", str(name)[:200].lower())


def known_roles(header: Sequence[str]) -> list[int | None]:
    """The positions of head, relation and tail, as far as the header names them."""
    positions = {simplified(name): at for at, name in reversed(list(enumerate(header)))}
    best: list[int | None] = [None] * 3
    if _ALL_WORDS.isdisjoint(positions):
        return best
    positions |= {name.lower(): at for at, name in enumerate(header) if name.startswith("_")}
    for ending, (head, relation, tail) in _ORDER:
        if ending and len(head) == 1:
            continue
        words = [relation] if len(head) == 1 else [relation, *_RELATIONS]
        names = [word + end for end in (ending, *_ENDINGS) for word in words]
        middle = next((positions[name] for name in names if name in positions), None)
        found = [positions.get(head + ending), middle, positions.get(tail + ending)]
        if found.count(None) < best.count(None):
            best = found
        if None not in best:
            return best
    return best


def is_header(cells: list[str]) -> bool:
    """Whether a line names columns of facts. It must not mistake a fact for one."""
    named = [cell for cell in cells if cell]
    if len(named) > 1 and all(re.fullmatch(r"\?\w+", cell) for cell in named):
        return True
    if any(map(_NEO4J_END.search, named)):
        return True
    roles = known_roles(cells)
    missing = roles.count(None)
    words = min(map(len, named)) > 1 and (len(named) != 3 or roles[1] is None)
    # As in `drug, relation, disease`. At either end of a fact the word may be an entity.
    sure = any(simplified(cell) in _SURE_RELATIONS for cell in named[1:-1])
    return missing == 0 or (missing == 1 and words) or sure


def position_of(table: Table, column: Any) -> int:
    """The position of a column that the user gave by name or by position."""
    header = table.header or []
    if isinstance(column, str):
        for form in (str, simplified):
            matches = [at for at, name in enumerate(header) if form(name) == form(column)]
            if len(matches) == 1:
                return matches[0]
        column = int(column) if column.isdecimal() else column
    if isinstance(column, numbers.Integral) and 0 <= int(column) < len(table.columns):
        return int(column)
    raise ValueError(f"{table.name} has no single column {column!r}. It has {listed(table)}.")


def listed(table: Table) -> str:
    """The columns, by their header or their first row."""
    filled = table.filled()
    cells = [table.title(at) if table.header else table.values(at)[0].as_py() for at in filled[:20]]
    text = ", ".join(f"{cell!s:.40}" for cell in cells) + ", ..." * (len(filled) > 20)
    return f"{len(filled)} column{'s' * (len(filled) != 1)} ({text})"


def chosen_roles(table: Table, columns: Any, counts: tuple[int, ...] = (3,)) -> list[int | None]:
    """The positions of the user's `columns=`. In a query, None stands for an absent one."""
    if not isinstance(columns, Sequence) or isinstance(columns, str) or len(columns) != 3:
        raise ValueError(f"columns= takes three, as (head, relation, tail); got {columns!r}.")
    positions = [None if column is None else position_of(table, column) for column in columns]
    given = [position for position in positions if position is not None]
    if len(given) not in counts or len(set(given)) < len(given):
        raise ValueError(f"columns= needs a different column for each role; got {columns!r}.")
    return positions


def fact_roles(table: Table, weight: int | None) -> list[int]:
    """The positions of head, relation and tail, or an error where they would be a guess."""
    roles = known_roles(table.header or [])
    if None in roles:
        filled = [at for at in table.filled() if at != weight]
        if table.header and len(filled) == 4 and not table.header[filled[0]]:
            filled = filled[1:]  # The index that pandas and R write.
        only_ends = roles[1] is None and roles.count(None) == 1
        neo4j = any(map(_NEO4J_END.search, table.header or []))
        if len(filled) < 3 or neo4j or (only_ends and len(filled) > 3):
            raise ValueError(
                f"{table.name} has {listed(table)}, but a fact needs a head, a relation and a "
                "tail. Add what is missing, or pass separator= or columns=(head, relation, tail)."
            )
        if len(filled) > 3:
            raise ValueError(
                f"{table.name} has {listed(table)}. Name three, by header or by position from 0: "
                "columns=(head, relation, tail)."
            )
        if table.source.get("counted") or re.match(r"(?i)[a-z]+2id\.", table.name):
            return [filled[0], filled[2], filled[1]]  # OpenKE
        if only_ends:
            _refuse_numbers(table, next(at for at in filled if at not in roles))
        elif roles[2] is None:
            _refuse_weighted_edges(table, filled[2])
        roles = [at if at in filled else None for at in roles]
        rest = iter(at for at in filled if at not in roles)
        roles = [next(rest) if at is None else at for at in roles]
    positions = [at for at in roles if at is not None]
    if table.header:
        _refuse_namesakes(table, table.header, positions)
        _refuse_false_facts(table, table.header, [*positions, weight])
        _refuse_ambiguity(table, table.header, positions)
    else:
        _refuse_unread_header(table, positions)
    return positions


def _refuse_numbers(table: Table, position: int) -> None:
    """In `source, target, weight` or `date`, the column that is left is no relation."""
    first = table.values(position).drop_null()[0].as_py()
    if re.fullmatch(r"[-+.]?\d[-+\d.,eE%/: TZ]*", str(first)):
        raise ValueError(
            f"{table.name} has {listed(table)}, and none names a relation. If "
            f"{table.title(position)!r} is one, pass columns=(head, relation, tail)."
        )


def _refuse_weighted_edges(table: Table, position: int) -> None:
    """In `a, b, 0.5`, the last column is a weight."""
    cells = table.labels(position).drop_null()[:1000].to_pylist()
    is_numeric = all(re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", cell) for cell in cells)
    if is_numeric and any("." in cell and abs(float(cell)) < 1 for cell in cells):
        raise ValueError(
            f"{table.name} has {listed(table)}, of which the last looks like a weight, so that "
            f"none is a relation. Add a column of relations, {_WAY_OUT}"
        )


def _refuse_unread_header(table: Table, positions: list[int]) -> None:
    """`drug, disease, relation` could be a fact, but hardly above a column of so few values."""
    for at in positions[::2]:
        if simplified(first := table.values(at)[0].as_py()) not in _SURE_RELATIONS:
            continue
        if len(table.labels(at).unique()) < len(table.labels(positions[1]).unique()):
            raise ValueError(
                f"{table.where(0)} may be a header, with {first!r} above the relations. If so, "
                f"pass header=True; if it is a fact, pass columns={tuple(positions)}."
            )


def _refuse_namesakes(table: Table, header: list[str], positions: list[int]) -> None:
    """Among more than three columns, one with a role's name may mean something else."""
    head, relation, _ = positions
    unused = {at for at, name in enumerate(header) if name} - set(positions)
    # As in `person, relation, company, from, to` and `drug, interaction, target, source`.
    is_aside = relation - 1 in unused and head > relation + 1
    if is_aside and simplified(header[head]) in ("start", "from", "source", "origin"):
        doubt = f"{header[head]!r} or {header[relation - 1]!r} could be the head"
    elif (
        unused
        and simplified(header[relation]) in ("type", "label")
        and _words(table, relation) <= {"directed", "undirected", *_TRUE, *_FALSE}
    ):  # Gephi's `Type`, or a classifier's `label`.
        doubt = f"{header[relation]!r} does not seem to hold relations"
    else:
        return
    raise ValueError(
        f"{table.name} has {listed(table)}, and {doubt}. Pass columns=(head, relation, tail)."
    )


def _refuse_false_facts(table: Table, header: list[str], used: list[int | None]) -> None:
    for at, name in enumerate(map(simplified, header)):
        if at in used or name not in ("negated", "label"):
            continue
        marks = _words(table, at)
        if marks - _FALSE if name == "negated" else marks & _FALSE and marks <= _TRUE | _FALSE:
            raise ValueError(
                f"{table.name} has a {header[at]!r} column that marks some of its facts as false. "
                f"Remove those rows, {_WAY_OUT}"
            )


def _words(table: Table, position: int) -> set[str]:
    return {str(cell).lower() for cell in table.values(position).drop_null().unique().to_pylist()}


def _refuse_ambiguity(table: Table, header: list[str], positions: list[int]) -> None:
    names = [simplified(name) for name in header]
    for at in positions:
        if names[at] and names.count(names[at]) > 1:
            raise ValueError(f"{table.name} has two columns named {header[at]!r}. Pass columns=.")
    if (shared := _id_of_two_types(table, header, positions[::2])) is not None:
        raise ValueError(
            f"In {table.name} the id {shared!r} stands for entities of different types or id "
            f"spaces, which would be merged. Put the type into each id, {_WAY_OUT}"
        )


def _id_of_two_types(table: Table, header: list[str], ends: list[int]) -> str | None:
    """An id that restarts for each type, under Neo4j's id spaces or OGB's type columns."""
    names = [simplified(name) for name in header]
    parts = []
    for at in ends:
        ids, kind = table.labels(at), re.sub("(id|index)$", "", names[at]) + "type"
        if space := re.search(r"_ID\((.*)\)$", header[at], re.IGNORECASE):
            types = pa.repeat(pa.scalar(space[1], ids.type), len(ids))
        elif kind in names:
            types = table.labels(names.index(kind))
        else:
            return None
        parts.append(pa.table({"id": ids, "type": types}))
    counts = pa.concat_tables(parts).group_by("id", use_threads=False)
    counts = counts.aggregate([("type", "count_distinct")])
    shared = counts["id"].filter(pc.greater(counts["type_count_distinct"], 1))
    return shared[0].as_py() if len(shared) else None
