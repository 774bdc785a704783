"""Facts, from any source."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.facts import Facts, Piece
from kgfit.data.labels import POINT_ZERO, chained, in_one_piece
from kgfit.data.names import Names
from kgfit.data.reading import columns as roles
from kgfit.data.reading import id_spaces, marks
from kgfit.data.reading.bad_rows import whole_rows
from kgfit.data.reading.headers import ROLES
from kgfit.data.reading.literals import without_literals
from kgfit.data.reading.names import names_of_nodes
from kgfit.data.reading.options import FactOptions
from kgfit.data.reading.sources import single_sources
from kgfit.data.reading.table import Table
from kgfit.data.triplets import Triplets
from kgfit.data.values import to_numbers


def read_facts(
    source: Any, columns: Any = None, *, every_row: bool = False, **options: Any
) -> Facts:
    """The labelled facts of files, a table or rows, in their order and with their repeats.

    With `every_row`, an empty row of a table in memory is an error, so results line up with it.
    """
    return read_splits({"train": source}, every_row, columns=columns, **options)["train"]


def read_splits(
    sources: Mapping[str, Any], every_row: bool = False, **options: Any
) -> dict[str, Facts]:
    """The facts of each split's source."""
    given = FactOptions(**options)
    parts = {name: _facts(source, given, every_row) for name, source in sources.items()}
    if given.false_if and all(part.false is None for part in parts.values()):
        raise ValueError(f"The data has no column {next(iter(given.false_if))!r} to mark facts.")
    return parts


def _facts(source: Any, options: FactOptions, every_row: bool) -> Facts:
    if isinstance(source, Facts):
        return source
    if isinstance(source, Triplets):
        return _facts_of_graph(source)
    tables = (roles.fact_table(single, options) for single in single_sources(source))
    tables = (table if every_row else table.without_empty_rows() for table in tables)
    return Facts.joined([_facts_of_table(table, options) for table in tables])


def _facts_of_graph(facts: Triplets) -> Facts:
    graph = facts.graph
    pairs = zip((graph.entities, graph.relations, graph.entities), np.asarray(facts).T, strict=True)
    head, relation, tail = (chained([known.labels_of(ids)]) for known, ids in pairs)
    names = tuple(
        Names(known.labels, known.names, known.types, kind=known.kind)
        for known in (graph.entities, graph.relations)
        if known.names is not None or known.types is not None
    )
    scope = next(iter(graph.blank_scopes), None)
    return Facts(head, relation, tail, facts.weights, names=names, blank_scope=scope)


def _facts_of_table(table: Table, options: FactOptions) -> Facts:
    if not len(table):
        source = whole_rows(table, {}, options.skip_bad_rows).source
        return Facts(chained([]), chained([]), chained([]), pieces=(Piece(source, 0),))
    aside = {at for column in options.side_columns if (at := table.find(column)) is not None}
    used = _used_columns(table, options, aside)
    positions = [used[role] for role in ROLES]
    ends = positions[::2]
    table = with_whole_numbers(table, positions, options.merge_decimals)
    table = whole_rows(without_literals(table, positions), used, options.skip_bad_rows)

    unused = [at for at in table.filled() if at not in used.values()]
    unexplained = [at for at in unused if at not in aside]
    marks.refuse_false_facts(table, unexplained)
    names = []
    if options.separate_ids:
        table, types = id_spaces.separated(table, ends)
        names.append(types)
    elif options.separate_ids is None and not table.is_exact:
        id_spaces.refuse_overlap(table, ends, only_numbers=options.columns is not None)
    if table.nodes is not None and (described := names_of_nodes(table.nodes)) is not None:
        names.append(described)
        table = _with_lone_nodes(table, described, ends)

    titles = {role: table.title(at) for role, at in used.items()}
    table = table.described(columns=titles, unused_columns=tuple(map(table.title, unused)))
    is_false = marks.false_rows(table, options.false_if or {})
    true = table if is_false is None else table.rows(~is_false)
    return replace(
        _selected(true, used, unused),
        pieces=(_piece(true, options, positions, unexplained),),
        false=None if is_false is None else _selected(table.rows(is_false), used, unused),
        names=tuple(names),
        blank_scope=table.blank_scope,
        literals=() if table.literals is None else (table.literals,),
    )


def _used_columns(table: Table, options: FactOptions, aside: set[int]) -> dict[str, int]:
    weight = {} if options.weight is None else {"weight": table.position(options.weight)}
    if options.columns is None:
        positions = roles.fact_roles(table, {*aside, *weight.values()}, options.header is None)
    else:
        positions = cast(list[int], roles.chosen_roles(table, options.columns))
    return dict(zip(ROLES, positions, strict=True)) | weight


def _selected(table: Table, used: dict[str, int], unused: list[int]) -> Facts:
    weights = None
    if "weight" in used:
        weights = to_numbers(table.values(used["weight"]), str(table.title(used["weight"])))
    head, relation, tail = (table.labels(used[role]) for role in ROLES)
    others = {str(table.title(at)): table.columns[at] for at in unused}
    return Facts(head, relation, tail, weights, others)


def _piece(table: Table, options: FactOptions, positions: list[int], unused: list[int]) -> Piece:
    """Rows in memory are as a programmer meant them, and kgfit's own files as it wrote them."""
    is_foreign = table.source.format != "rows" and not table.is_exact
    may_be_typed = is_foreign and table.notation is None and table.nodes is None
    split_column = marks.split_column(table, unused)
    return Piece(
        table.source,
        len(table),
        first_rows=table.first_rows() if is_foreign or split_column else "",
        columns=tuple(positions),
        assumes_no_header=is_foreign and table.header is None and options.header is None,
        assumes_order=is_foreign
        and not options.columns
        and roles.is_order_assumed(table, positions),
        assumes_spelling=is_foreign and options.merge_decimals is None,
        merges_case=options.merge_case if may_be_typed else bool(options.merge_case),
        is_exact=table.is_exact,
        split_column=split_column,
    )


def with_whole_numbers(table: Table, positions: list[int], merges: bool | None) -> Table:
    """Where the user merges them, the table with `2` for `2.0`, be that text or a float."""
    for position in positions:
        column = table.values(position)
        if pa.types.is_floating(column.type) and column.null_count < len(column):
            with contextlib.suppress(pa.ArrowInvalid):  # `labels` explains what is wrong with 2.5.
                table = table.with_columns({position: column.cast(pa.int64())})
                if not merges:
                    raise table.error(
                        f"Labels are text or whole numbers, but the column "
                        f"{table.title(position)!r} holds {column.type} values.",
                        {"To read 2.0 as 2": {"merge_decimals": True}},
                    )
    if not merges:
        return table
    whole = {
        at: pc.replace_substring_regex(table.labels(at), POINT_ZERO, r"\1") for at in positions
    }
    return table.with_columns(whole)


def _with_lone_nodes(table: Table, nodes: Names, ends: list[int]) -> Table:
    """Counts the nodes that a graph format lists and no fact mentions."""
    if table.source.literals:  # Their names are literals, and were counted as such.
        return table
    linked = in_one_piece(chained([table.labels(at) for at in ends])).unique()
    lone = pc.sum(pc.invert(pc.is_in(nodes.ids.unique(), value_set=linked))).as_py()
    return table.described(lone_nodes=table.source.lone_nodes + lone)
