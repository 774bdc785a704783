"""JSON: lines or an array of records, and the documents that hold a graph."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from kgfit.data.reading.files import File
from kgfit.data.reading.formats import graphs, rdf
from kgfit.data.reading.headers import is_surely_kgfit_header, known_roles
from kgfit.data.reading.memory import from_memory
from kgfit.data.reading.options import one_or_more
from kgfit.data.reading.table import BadRow, Table

_LONGEST_RECORD = 4 << 20
_BYTES_A_TERM = 100


def json_table(file: File) -> Table:
    try:
        table = from_memory(_uniform_records(file.data))
        return replace(table, source=file.source("JSON Lines"))
    except ValueError, AttributeError, RecursionError, pa.ArrowException:
        values, numbers, unparsed = _values(file)
    if len(values) == 1 and _is_table(values[0]):
        values, numbers = values[0], None
    first = values[0] if values and isinstance(values[0], dict) else {}
    if _is_json_ld(first) or file.suffix == ".jsonld":
        _check_contexts(file, values)
        table = rdf.json_ld_table(replace(file, data=json.dumps(values).encode()))
        return replace(table, unparsed=table.unparsed + unparsed)
    if len(values) == 1 and isinstance(first.get("results"), dict) and "head" in first:
        return rdf.results_table(file, "JSON")
    try:
        table, format = _shaped(values, first)
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}") from None
    by_line = numbers is not None and format == "JSON Lines" and len(table) == len(numbers)
    return replace(
        table,
        source=file.source(format, unit="line" if by_line or unparsed else "row"),
        numbers=np.array(numbers, int) if by_line else table.numbers,
        unparsed=unparsed,
        is_exact=is_surely_kgfit_header(table.header or []),
    )


def _shaped(values: list[Any], first: dict[str, Any]) -> tuple[Table, str]:
    """The table that the values hold, and the name of their format."""
    if first.get("type") in ("node", "relationship") and {"labels", "start"} & first.keys():
        return graphs.apoc_json_table(values), "APOC's JSON"
    if len(values) == 1 and first:
        if (table := graphs.node_link_table(first)) is not None:
            return table, "node-link JSON"
        if len(lists := [value for value in first.values() if _is_table(value) and value]) == 1:
            table, names = from_memory(lists[0]), first.get("columns")  # pandas's "split"
            if (
                table.header is None
                and isinstance(names, list)
                and len(names) == len(table.columns)
            ):
                table = replace(table, header=list(map(str, names)))
            return table, "JSON"
        if all(isinstance(value, list | dict) for value in first.values()):  # Column by column.
            cells = {
                key: [*it.values()] if isinstance(it, dict) else it for key, it in first.items()
            }
            return from_memory(cells), "JSON"
    return from_memory(values), "JSON Lines"


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, list | dict) for row in value)


def _is_json_ld(record: dict[str, Any]) -> bool:
    return not {"@context", "@graph"}.isdisjoint(record) or (
        "@id" in record and None in known_roles(list(record))
    )


def _check_contexts(file: File, values: list[Any]) -> None:
    """The parser copies a context for each one inside it, and recurses along its definitions."""
    pending, sizes = list(values), [0]
    while pending:
        if isinstance(value := pending.pop(), list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            for terms in one_or_more(value.get("@context")):
                if isinstance(terms, dict):
                    sizes.append(len(terms))
                    if _chained_terms(terms) > rdf.MOST_NESTING:
                        raise ValueError(
                            f"{file.name} has a context of more than {rdf.MOST_NESTING} prefixes "
                            "that are defined by other prefixes, which is the limit."
                        )
    file.check_size(_BYTES_A_TERM * max(sizes) * len(sizes))


def _chained_terms(terms: dict[str, Any]) -> int:
    """How many terms of a context both rest on another and carry another."""
    uses = {}
    for term, definition in terms.items():
        texts = [term, *(definition.values() if isinstance(definition, dict) else [definition])]
        uses[term] = {it for text in texts if (it := str(text).partition(":")[0]) in terms} - {term}
    return sum(bool(uses[term]) for term in set().union(*uses.values()))


def _uniform_records(data: bytes) -> pa.Table:
    """Lines of flat records with the same keys, which Arrow reads quickly."""
    first = json.loads(data[:_LONGEST_RECORD].lstrip().partition(b"\n")[0])
    # With a schema Arrow turns no text into a date, and refuses a value of another kind.
    kinds = {str: pa.large_string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema({key: kinds.get(type(value), pa.null()) for key, value in first.items()})
    if _is_json_ld(first) or is_surely_kgfit_header(schema.names):
        raise ValueError("These need a closer look.")
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    table = pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)
    table.validate(full=True)
    return table


def _values(file: File) -> tuple[list[Any], list[int] | None, tuple[BadRow, ...]]:
    """The values at the top level; for JSON Lines also their lines, and the lines that are none."""
    text = file.data.decode()
    decoder, content, values, end = json.JSONDecoder(), re.compile(r"\S"), [], 0
    try:
        while start := content.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        # A document opens with a bracket that its first line does not close.
        is_document = not values and not re.match(r'\s*\{\s?".*\n\{', text)
        is_document &= file.suffix not in (".jsonl", ".ndjson")
        if is_document or not (found := _lines(text))[0]:
            raise ValueError(f"{file.name} is not valid JSON: {error}") from None
        return found
    return values, None, ()


def _lines(text: str) -> tuple[list[Any], list[int], tuple[BadRow, ...]]:
    values, numbers, unparsed = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                values.append(json.loads(line))
                numbers.append(number)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            unparsed.append(BadRow(number, f"line {number} is not valid JSON ({cause})"))
    return values, numbers, tuple(unparsed)
