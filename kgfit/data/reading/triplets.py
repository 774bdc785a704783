"""Facts and queries, from any source."""

from __future__ import annotations

import os
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.facts import Facts
from kgfit.data.labels import TEXT
from kgfit.data.reading import columns as roles
from kgfit.data.reading.columns import ROLES
from kgfit.data.reading.sources import read_table
from kgfit.data.reading.table import Table
from kgfit.data.reading.values import to_numbers
from kgfit.data.triplets import Triplets


def as_numbers(facts: Any) -> np.ndarray | None:
    """The facts as an array, if they are an array or a tensor of numbers and so hold no labels."""
    if isinstance(facts, Triplets) or hasattr(facts, "columns") or not hasattr(facts, "__array__"):
        return None
    array = np.asarray(facts.detach().cpu().numpy() if hasattr(facts, "detach") else facts)
    return array if array.dtype.kind in "iufbc" else None


def read_facts(
    source: Any, columns: Any = None, weight: Any = None, *, every_row: bool = False, **options: Any
) -> Facts:
    """The labelled facts of a file, a table or rows, in their order and with their repeats.

    With `every_row`, an empty row of a table in memory is an error, so results line up with it.
    """
    if isinstance(source, Facts):
        return source
    if isinstance(source, Triplets):
        vocabularies = source.graph.entities, source.graph.relations, source.graph.entities
        pairs = zip(vocabularies, np.asarray(source).T, strict=True)
        head, relation, tail = (pa.chunked_array([known.labels_of(ids)]) for known, ids in pairs)
        return Facts(head, relation, tail, source.weights)
    table = fact_table(source, columns, weight, options)
    table = table if every_row else table.without_empty_rows()
    if not len(table):
        nothing = pa.chunked_array([], TEXT)
        return Facts(nothing, nothing, nothing, source=table.source)
    weight_at = None if weight is None else roles.position_of(table, weight)
    if columns is None:
        positions = roles.fact_roles(table, weight_at)
    else:
        positions = cast(list[int], roles.chosen_roles(table, columns))
    header = table.header or [""] * len(table.columns)
    if "tab" in table.source.get("format", "") and all(header[at][:1] == "?" for at in positions):
        from kgfit.data.reading.rdf import sparql_resources

        table = sparql_resources(table, positions)
    head, relation, tail = (_complete(table, *pair) for pair in zip(positions, ROLES, strict=True))
    titles = {role: table.title(at) for role, at in zip(ROLES, positions, strict=True)}
    weights = None
    if weight_at is not None:
        titles["weight"] = table.title(weight_at)
        weights = to_numbers(table.values(weight_at), str(titles["weight"]))
    unused = [at for at in range(len(header)) if at not in positions]
    others = {str(table.title(at)): table.columns[at] for at in unused}
    assumed = (
        columns is None and None in roles.known_roles(header) and positions == sorted(positions)
    )
    described = table.source and table.source | {"columns": titles, "order_assumed": assumed}
    return Facts(head, relation, tail, weights, others or None, described)


def fact_table(source: Any, columns: Any, weight: Any, options: dict[str, Any]) -> Table:
    if not isinstance(source, str | os.PathLike) and (ids := as_numbers(source)) is not None:
        source = ids
    named = [*columns, weight] if isinstance(columns, list | tuple) else [weight]
    return read_table(source, roles.is_header, named, **options)


def _complete(table: Table, position: int, role: str) -> pa.ChunkedArray:
    column = table.labels(position)
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        more = f", as in {column.null_count - 1:,} more" * (column.null_count > 1)
        cells = [table.values(at)[row].as_py() for at in range(min(len(table.columns), 10))]
        hint = "" if table.source else " pandas reads NA as missing unless keep_default_na=False."
        raise ValueError(
            f"{table.where(row)}: the {role} is empty{more}. Complete or remove this row: "
            f"{[cell for cell in cells if cell is not None]!r:.200}.{hint}"
        )
    return column
