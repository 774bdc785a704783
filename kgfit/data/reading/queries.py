"""Rows to be answered one by one: queries, with one place left open, and candidate facts."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from kgfit.data.errors import ANY_COLUMNS, counted
from kgfit.data.labels import chained, to_labels
from kgfit.data.reading.columns import chosen_roles, fact_roles, fact_table
from kgfit.data.reading.headers import known_roles
from kgfit.data.reading.id_spaces import separated
from kgfit.data.reading.letter_case import Spellings
from kgfit.data.reading.literals import without_literals
from kgfit.data.reading.options import FactOptions
from kgfit.data.reading.table import Table
from kgfit.data.reading.triplets import with_whole_numbers
from kgfit.data.vocabulary import Vocabulary

Query = tuple[str | None, str | None, str | None]


class QueryRow(NamedTuple):
    line: int  # In the file, or the row in a table; from 1.
    query: Query
    problem: str | None  # Why the row cannot be answered, if it cannot.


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
    table = fact_table(source, FactOptions(columns=columns, **options))
    if not len(table):
        raise ValueError(f"{table.name} holds no queries.")
    positions = known_roles(table.header or [])
    if columns is not None:
        positions = chosen_roles(table, columns, counts=(2, 3))
    elif positions.count(None) > 1 or (positions[1] is None and len(table.filled()) > 2):
        width = max(table.filled(), default=0) + 1
        if width not in (2, 3):
            raise table.error(
                f"{table.name} has {table.listed()}. A query is a head and a relation, or three "
                "cells of which one is '?'.",
                {"To name them": ANY_COLUMNS},
            )
        positions = [0, 1, 2 if width == 3 else None]
    return _rows(table, positions, _query)


def read_fact_rows(source: Any, columns: Any = None, **options: Any) -> list[QueryRow]:
    """Likewise for whole facts, whose labels the caller will look up."""
    table = fact_table(source, given := FactOptions(columns=columns, **options))
    if not len(table):
        raise ValueError(f"{table.name} holds no facts.")
    if columns is None:
        positions = fact_roles(table, (), may_be_header=False)
    else:
        positions = cast(list[int], chosen_roles(table, columns))
    table = without_literals(with_whole_numbers(table, positions, given.merge_decimals), positions)
    if count := table.source.literals:
        warnings.warn(f"{table.name}: {counted(count, 'literal')} left out.", stacklevel=2)
    table = separated(table, positions[::2])[0] if given.separate_ids else table
    return _rows(table, positions, _fact)


def rows_in_case_of(
    rows: list[QueryRow], entities: Vocabulary, relations: Vocabulary
) -> list[QueryRow]:
    """The rows with each label in the letter case that a graph gives it."""
    columns = []
    for part, known in enumerate((entities, relations, entities)):
        labels = chained([to_labels([row.query[part] for row in rows])])
        columns.append(Spellings([labels], known)(labels).to_pylist())
    queries = zip(*columns, strict=True)
    return [row._replace(query=query) for row, query in zip(rows, queries, strict=True)]


def _rows(
    table: Table,
    positions: Sequence[int | None],
    judge: Callable[[Query], tuple[Query, str | None]],
) -> list[QueryRow]:
    cells = [
        [None] * len(table) if at is None else table.labels(at).to_pylist() for at in positions
    ]
    judged = map(judge, zip(*cells, strict=True))
    rows = {table.number(at): found for at, found in enumerate(judged)}
    for line, complaint in (*table.unparsed, *table.too_long):
        rows[line] = (
            rows.get(line, [(None, None, None)])[0],
            f"{complaint[0].upper()}{complaint[1:]}.",
        )
    return [QueryRow(line, *rows[line]) for line in sorted(rows)]


def _query(cells: Query) -> tuple[Query, str | None]:
    head, relation, tail = (None if cell == "?" else cell for cell in cells)
    count = (query := (head, relation, tail)).count(None)
    rule = "A query leaves exactly one of head, relation and tail empty or '?'"
    return query, None if count == 1 else f"{rule}, but this leaves {count}."


def _fact(cells: Query) -> tuple[Query, str | None]:
    return cells, "A fact needs a head, a relation and a tail." if None in cells else None
