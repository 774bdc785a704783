"""Which columns are the head, the relation and the tail."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from kgfit.data.errors import ANY_COLUMNS, Placeholder
from kgfit.data.reading import headers
from kgfit.data.reading.headers import simplified
from kgfit.data.reading.marks import FALSE, TRUE, few_words, refuse_false_facts
from kgfit.data.reading.options import FactOptions
from kgfit.data.reading.sources import read_table
from kgfit.data.reading.table import Table
from kgfit.data.triplets import as_numbers


def fact_table(source: Any, options: FactOptions) -> Table:
    """The table of one source, under a header that names roles or the user's columns."""
    source = source if (ids := as_numbers(source)) is None else ids
    return read_table(
        source, headers.is_header, options, options.needed_columns, options.side_columns
    )


def chosen_roles(table: Table, columns: Any, counts: tuple[int, ...] = (3,)) -> list[int | None]:
    """The positions of the user's `columns=`. In a query, None stands for an absent one."""
    if isinstance(columns, Sequence) and not isinstance(columns, str) and len(columns) == 3:
        positions = [None if column is None else table.position(column) for column in columns]
        given = [position for position in positions if position is not None]
        if len(given) in counts and len(set(given)) == len(given):
            return positions
    raise table.error(
        f"The columns are three, a different one for each role; got {columns!r}.",
        {"To name them": ANY_COLUMNS},
    )


def fact_roles(table: Table, aside: Collection[int], may_be_header: bool) -> list[int]:
    """The positions of head, relation and tail, or an error where they would be a guess."""
    named = ["" if at in aside else name for at, name in enumerate(table.header or [])]
    roles = headers.known_roles(named)
    roles = _completed(table, roles, aside) if None in roles else roles
    positions = [at for at in roles if at is not None]
    if table.header:
        _refuse_namesakes(table, named, positions)
    elif may_be_header:
        _refuse_unread_header(table, positions)
    return positions


def is_order_assumed(table: Table, positions: list[int]) -> bool:
    """Whether only the order of the columns says that the middle one holds the relations."""
    header = table.header or [""] * len(table.columns)
    is_named = simplified(header[positions[1]]) in headers.SURE_RELATIONS
    return None in headers.known_roles(header) and not is_named and positions == sorted(positions)


def _completed(table: Table, roles: list[int | None], aside: Collection[int]) -> list[int | None]:
    """The roles that the header leaves open, from the order of exactly three columns."""
    filled = [at for at in table.filled() if at not in aside]
    if table.header and len(filled) == 4 and not table.header[filled[0]]:
        filled = filled[1:]  # The index that pandas and R write.
    only_ends = roles[1] is None and roles.count(None) == 1
    if len(filled) == 4 and not table.header:
        refuse_false_facts(table, filled[3:])
    if len(filled) < 3 or headers.has_neo4j_ends(table.header or []) or (only_ends and filled[3:]):
        ways_out: dict[str, Any] = {"To name them": ANY_COLUMNS} if len(filled) >= 3 else {}
        if not ways_out and table.source.format.endswith("text"):
            ways_out = {"If the separator is another": {"separator": Placeholder("TEXT")}}
        raise table.error(
            f"{table.name} has {table.listed()}, but a fact needs a head, a relation and a tail.",
            ways_out,
        )
    if len(filled) > 3:
        raise table.error(
            f"{table.name} has {table.listed()}. Name three, by header or by position from 0. "
            "If the others are attributes, write each as a fact in a row of its own.",
            {"To name them": ANY_COLUMNS},
        )
    if table.is_counted or re.match(r"(?i)[a-z]+2id\.", table.name):
        return [filled[0], filled[2], filled[1]]  # OpenKE
    if only_ends:
        _refuse_numbers(table, next(at for at in filled if at not in roles))
    elif roles[2] is None:
        _refuse_weighted_edges(table, filled)
    roles = [at if at in filled else None for at in roles]
    rest = iter(at for at in filled if at not in roles)
    return [next(rest) if at is None else at for at in roles]


def _refuse_numbers(table: Table, position: int) -> None:
    """In `source, target, weight`, `date` or `id`, the column that is left is no relation."""
    first, title = table.values(position).drop_null()[0].as_py(), table.title(position)
    if simplified(title) == "id" or re.fullmatch(r"[-+.]?\d[-+\d.,eE%/: TZ]*", str(first)):
        head, _, tail = headers.known_roles(table.header or [])
        raise table.error(
            f"{table.name} has {table.listed()}, and none names a relation.",
            {f"If {title!r} is one": {"columns": (head, position, tail)}},
        )


def _refuse_weighted_edges(table: Table, positions: list[int]) -> None:
    """In `a, b, 0.5`, the last column is a weight."""
    cells = table.labels(positions[2])[:1000].drop_null().to_pylist()
    is_numeric = all(re.fullmatch(r"-?(\d+\.?|\.\d)\d*+(e-?\d+)?", cell[:40]) for cell in cells)
    if is_numeric and any("." in cell and abs(float(cell[:40])) < 1 for cell in cells):
        raise table.error(
            f"{table.name} has {table.listed()}, of which the last looks like a weight, so that "
            "none is a relation. Add a column of relations.",
            {"To read it as it is": {"columns": tuple(positions)}},
        )


def _refuse_unread_header(table: Table, positions: list[int]) -> None:
    """`drug, disease, relation` could be a fact, but hardly above a column of so few values."""
    first = [str(table.values(at)[0].as_py()) for at in positions]
    if not table.source.is_file and min(map(len, first)) > 1:
        is_header = None not in headers.known_roles(first)
    else:
        is_header = any(
            simplified(first[end]) in headers.SURE_RELATIONS
            and len(table.labels(positions[end]).unique())
            < len(table.labels(positions[1]).unique())
            for end in (0, 2)
        )
    if is_header:
        raise table.error(
            f"{table.name}, {table.where(0)} may be a header.",
            {"If so": {"header": True}, "If it is a fact": {"header": False}},
        )


def _refuse_namesakes(table: Table, header: list[str], positions: list[int]) -> None:
    """Among more than three columns, one with a role's name may mean something else."""
    head, relation, _ = positions
    names = [simplified(name) for name in header]
    unused = {at for at, name in enumerate(header) if name} - set(positions)
    twins = [at for at in positions if names[at] and names.count(names[at]) > 1]
    twins = [
        at for at in twins if not headers.is_reserved(header[at]) or header.count(header[at]) > 1
    ]
    # As in `person, relation, company, from, to` and `drug, interaction, target, source`.
    is_aside = (
        relation - 1 in unused and head > relation + 1 and not headers.is_reserved(header[head])
    )
    if twins and unused:
        doubt = f"two columns are named {header[twins[0]]!r}"
    elif is_aside and names[head] in ("start", "from", "source", "origin"):
        doubt = f"{header[head]!r} or {header[relation - 1]!r} could be the head"
    elif unused and names[relation] in ("type", "label") and _holds_no_relations(table, relation):
        doubt = f"{header[relation]!r} does not seem to hold relations"
    else:
        return
    raise table.error(
        f"{table.name} has {table.listed()}, and {doubt}.", {"To choose": ANY_COLUMNS}
    )


def _holds_no_relations(table: Table, position: int) -> bool:
    """As Gephi's `Type` and a classifier's `label` do not."""
    words = few_words(table, position)
    return bool(words) and words <= {"directed", "undirected", *TRUE, *FALSE}
