"""Queries: facts with one place left open."""

from __future__ import annotations

from typing import Any, NamedTuple

from kgfit.data.reading import columns as roles
from kgfit.data.reading.triplets import fact_table

Query = tuple[str | None, str | None, str | None]


class QueryRow(NamedTuple):
    line: int  # In the file, or the row in a table; from 1.
    query: Query
    problem: str | None  # Why the row is no query, if it is none.


def read_queries(source: Any, columns: Any = None, **options: Any) -> list[Query]:
    """Rows of `(head, relation, tail)`, each with None in the one place that is asked for.

    That place is a cell that is `?` or empty, or a column that is absent. Two columns without a
    header are head and relation. `columns=(None, "how", "whom")` names them, and the options are
    those of `KnowledgeGraph.from_file`.
    """
    rows = read_query_rows(source, columns, **options)
    for row in rows:
        if row.problem:
            raise ValueError(f"The query on line {row.line} cannot be read. {row.problem}")
    return [row.query for row in rows]


def read_query_rows(source: Any, columns: Any = None, **options: Any) -> list[QueryRow]:
    """The same with each row's line, where a row that is no query says so and raises nothing."""
    table = fact_table(source, columns, None, options)
    if not len(table):
        raise ValueError(f"{table.name} holds no queries.")
    positions = roles.known_roles(table.header or [])
    if columns is not None:
        positions = roles.chosen_roles(table, columns, counts=(2, 3))
    elif positions.count(None) > 1 or (positions[1] is None and len(table.filled()) > 2):
        width = max(table.filled(), default=0) + 1
        if width not in (2, 3):
            raise ValueError(
                f"{table.name} has {roles.listed(table)}. A query is a head and a relation, or "
                "three cells of which one is '?'. Pass columns=(head, relation, tail)."
            )
        positions = [0, 1, 2 if width == 3 else None]
    cells = [
        [None] * len(table) if at is None else table.labels(at).to_pylist() for at in positions
    ]
    rows = [[None if cell == "?" else cell for cell in row] for row in zip(*cells, strict=True)]
    return [
        QueryRow(table.number(at), (head, relation, tail), _problem([head, relation, tail]))
        for at, (head, relation, tail) in enumerate(rows)
    ]


def _problem(row: list[str | None]) -> str | None:
    if row.count(None) == 1:
        return None
    return (
        "A query leaves exactly one of head, relation and tail empty or '?', "
        f"but this leaves {row.count(None)}."
    )
