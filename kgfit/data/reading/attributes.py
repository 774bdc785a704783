"""Attributes, from a table with a row for each entity or with a row for each value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.attributes.columns import DEFAULT_ENCODER, Attributes, Column
from kgfit.data.attributes.kinds import Cells, Judge
from kgfit.data.errors import some
from kgfit.data.facts import Literals
from kgfit.data.labels import (
    TEXT,
    chained,
    from_integers,
    from_strings,
    in_one_piece,
    is_true,
    to_numpy,
)
from kgfit.data.reading.attribute_tables import EntityTables, entities_of
from kgfit.data.reading.bad_rows import is_missing_mark, whole_rows
from kgfit.data.reading.headers import simplified
from kgfit.data.reading.options import TableOptions, one_or_more
from kgfit.data.reading.table import Table
from kgfit.data.vocabulary import Vocabulary

_KINDS = {"text": "text", "numbers": "number", "categories": "category"}
_KEYS = {"attribute", "attr", "property", "predicate", "variable", "relation"}
_VALUES = {"value", "val", "object", "literal"}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_LEAST_VECTOR = 16  # So many numbered columns, such as dim_0 to dim_15, are one vector.
_MOST_LITERAL_COLUMNS = 200


@dataclass(frozen=True)
class AttributeOptions(TableOptions):
    """How a table becomes attributes. `KnowledgeGraph.with_attributes` describes each."""

    id: Any = None
    text: Any = None
    numbers: Any = None
    categories: Any = None
    ignore: Any = None
    gaps: Any = None
    long: bool | None = None
    decimal: str | None = None
    day_first: bool | None = None
    new_ids: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decimal not in (None, ",", "."):
            raise ValueError(f"decimal must be ',' or '.'; got {self.decimal!r}.")


def read_attributes(
    source: Any, entities: Vocabulary, known: Attributes, **options: Any
) -> tuple[Vocabulary, Attributes]:
    """The entities followed by the table's new ones, and the known attributes with the table's."""
    given = AttributeOptions(**options)
    for table in EntityTables(entities, given, given.id).read(source):
        entities, new = _read(table, entities, known, given)
        is_continued = all(column.name in known for column in new.of_kind("text"))
        if not known.encoder and not is_continued:
            new = replace(new, encoder=DEFAULT_ENCODER)
        known = known.joined(new)
    return entities, known


def literal_attributes(
    parts: Sequence[Literals], entities: Vocabulary, known: Attributes
) -> Attributes:
    """The known attributes with the literals that came with facts. No literal is an error."""
    literals = Literals(*(in_one_piece(chained(column)) for column in zip(*parts, strict=True)))
    ids = entities.find(literals.ids)
    rows = np.flatnonzero((ids >= 0) & is_true(pc.binary_length(literals.values).cast(pa.bool_())))
    attributes = list(_by_key(literals.keys, literals.values, rows))
    attributes.sort(key=lambda cells: -len(cells.rows))
    used, rare = attributes[:_MOST_LITERAL_COLUMNS], attributes[_MOST_LITERAL_COLUMNS:]
    judge = Judge(ids, str, decimal=".", is_lenient=True)
    new = judge.attributes(_with_known_kind(cells, known) for cells in used)
    columns = (it for it in new.columns if it.name not in known or known[it.name].kind == it.kind)
    left_out = (*new.left_out, *((cells.name, "rare") for cells in rare))
    return known.joined(Attributes(tuple(columns), left_out=left_out))


def _read(
    table: Table, entities: Vocabulary, known: Attributes, options: AttributeOptions
) -> tuple[Vocabulary, Attributes]:
    """Reads a table whose first column holds the ids."""
    table = whole_rows(table, {"id": 0}, options.skip_bad_rows)
    is_long = _is_long(table, known) if options.long is None else options.long
    found = list(_long_cells(table) if is_long else _wide_cells(table))
    chosen = [_with_known_kind(cells, known) for cells in _chosen(found, table, options)]
    continues = options.id is not None or any(cells.name in known for cells in chosen)
    grown, ids = entities_of(table, entities, options.new_ids, continues or bool(known))
    judge = Judge(
        ids,
        lambda row: f"{table.name}, {table.where(row)}",
        options.decimal,
        options.day_first,
        favours_commas=table.source.format.startswith("semicolon"),
        stores_numbers=table.source.format.startswith("Excel"),
        gaps=[float(it) for it in map(str, one_or_more(options.gaps)) if _NUMBER.fullmatch(it)],
    )
    new = judge.attributes(_without_gaps(cells, options.gaps) for cells in chosen)
    if not new:
        raise table.error(f"{table.name} holds no text, numbers, dates, categories or vectors.")
    columns = new.columns if is_long else _with_one_vector(new.columns)
    return grown, replace(new, columns=columns, new_entities=len(grown) - len(entities))


def _is_long(table: Table, known: Attributes) -> bool:
    """Whether the rows are (entity, attribute, value)."""
    if len(filled := table.filled()) != 3 or table.values(filled[1]).type != TEXT:
        return False
    key, value = (simplified(table.title(at)) for at in filled[1:])
    if key in _KEYS or (value in _VALUES and key in ("key", "field")):
        return True
    ids, keys = (table.values(at).unique() for at in filled[:2])
    if value in _VALUES and key in ("name", "type") and (len(ids) < len(table) or len(keys) == 1):
        return True
    if pc.any(pc.is_in(keys, value_set=from_strings(list(known)))).as_py():
        return True
    if pa.types.is_nested(table.values(filled[2]).type) or 2 * len(keys) > len(table):
        return False
    # An entity then has several rows, which differ in both of the other columns.
    rows = pa.table([table.values(at) for at in filled], ["id", "key", "value"])
    counts = [len(rows.group_by(by).aggregate([])) for by in ("id", ["id", "key"], ["id", "value"])]
    return min(counts[1:]) > 1.1 * counts[0]


def _long_cells(table: Table) -> Iterator[Cells]:
    if len(filled := table.filled()) != 3:
        raise table.error(f"{table.name} has {table.listed()}, not entity, attribute and value.")
    keys = pc.replace_substring_regex(table.labels(filled[1]), "^<(.*)>$", r"\1")
    rows = np.flatnonzero(table.is_given(filled[1]) & table.is_given(filled[2]))
    return _by_key(in_one_piece(keys), in_one_piece(table.values(filled[2])), rows)


def _by_key(keys: pa.Array, values: pa.Array, rows: np.ndarray) -> Iterator[Cells]:
    encoded = keys.take(from_integers(rows)).dictionary_encode()
    codes = to_numpy(encoded.indices)
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
    for name, group in zip(encoded.dictionary.to_pylist(), groups, strict=False):
        yield Cells(name, values.take(from_integers(group)), group)


def _wide_cells(table: Table) -> Iterator[Cells]:
    names: set[str] = set()
    for at in table.filled()[1:]:
        name = table.title(at)
        if not isinstance(name, str) or name in names:
            name = f"{Path(table.name).stem} {at}" if table.source.is_file else f"column {at}"
        names.add(name)
        yield from _fields(name, in_one_piece(table.values(at)))


def _fields(name: str, values: pa.Array) -> Iterator[Cells]:
    """A column's cells, or those of each field of its records."""
    if pa.types.is_struct(values.type):
        for field, column in zip(values.type, values.flatten(), strict=True):
            yield from _fields(f"{name}.{field.name}", column)
    else:
        yield Cells(name, values, np.arange(len(values))).where(is_true(values.is_valid()))


def _chosen(found: list[Cells], table: Table, options: AttributeOptions) -> list[Cells]:
    """Those that the options name, each with its kind; without such options, all."""
    names = [cells.name for cells in found]

    def positions(given: Any) -> Iterator[int]:
        for name in one_or_more(given):
            for form in (str, simplified):
                if fitting := [at for at, own in enumerate(names) if form(own) == form(name)]:
                    yield fitting[0]
                    break
            else:
                if str(name).isdecimal() and 0 < int(name) <= len(names):
                    yield int(name) - 1
                elif table.find(name) in (None, 0):  # Otherwise it is there, but empty.
                    listed = some(list(map(repr, names)), 20)
                    raise table.error(f"{table.name} has no attribute {name!r}. It has {listed}.")

    kinds = {at: kind for key, kind in _KINDS.items() for at in positions(getattr(options, key))}
    ignored = set(positions(options.ignore))
    used = (at for at in sorted(kinds) or range(len(found)) if at not in ignored)
    return [replace(found[at], kind=kinds.get(at)) for at in used]


def _with_known_kind(cells: Cells, known: Attributes) -> Cells:
    """A few more rows would be judged otherwise than the whole column was."""
    return (
        replace(cells, kind=known[cells.name].kind)
        if not cells.kind and cells.name in known
        else cells
    )


def _without_gaps(cells: Cells, gaps: Any) -> Cells:
    marks = from_strings([str(gap) for gap in one_or_more(gaps)])
    type = cells.values.type
    if hasattr(cells.values, "value_lengths"):
        return cells.where(to_numpy(pc.list_value_length(cells.values)) > 0)
    if type != TEXT and not (len(marks) and pa.types.is_primitive(type)):
        return cells
    text = cells.values.cast(TEXT)
    return cells.where(~(is_missing_mark(text) | is_true(pc.is_in(text, value_set=marks))))


def _with_one_vector(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """Many numbered columns of numbers, as an embedding is saved in CSV, as one vector."""
    stems = {it: re.fullmatch(r"(.*?)[\W_]*\d+", it.name) for it in columns if it.kind == "number"}
    numbered = {column: stem[1] for column, stem in stems.items() if stem}
    if len(numbered) < _LEAST_VECTOR or len(set(numbered.values())) > 1:
        return columns
    if not any(re.search(r"(?<!\d)0*[01]$", column.name) for column in numbered):
        return columns  # Such as years, whose sizes a vector of unit length would lose.
    first = next(iter(numbered))
    if not all(np.array_equal(column.ids, first.ids) for column in numbered):
        return columns
    flat = np.stack([column.numbers() for column in numbered], axis=1, dtype=np.float32).ravel()
    values = pa.FixedSizeListArray.from_arrays(flat, len(numbered))
    vector = Column.of(numbered[first] or "vector", "vector", first.ids, values)
    return (*(column for column in columns if column not in numbered), vector)
