"""RDF, by its grammar. A fact whose object is a literal links no two entities and is left out."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyoxigraph
from pyoxigraph import BlankNode, NamedNode, RdfFormat

from kgfit.data.labels import TEXT
from kgfit.data.reading.table import Table

_SUFFIXES = {
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".ttl": RdfFormat.TURTLE,
    ".trig": RdfFormat.TRIG,
}
_OPENINGS = {
    RdfFormat.TURTLE: rb"(?i)(@?prefix\s+\S*:\s*<|@base\s+<)",
    RdfFormat.N_QUADS: rb"(<[^<>\s]*>|_:\S+)\s+<[^<>\s]*>\s.*\.[ \t]*(\r|\n|$)",
}
_GENERATED = re.compile("[0-9a-f]{24,32}")  # The parser's random name for Turtle's `[]`.


def rdf_format(data: bytes, suffix: str) -> RdfFormat | None:
    """The format that the suffix or the first statement shows, if any."""
    opening = re.sub(rb"(?m)^#.*", b"", data[:4096]).lstrip()
    shown = (form for form, pattern in _OPENINGS.items() if re.match(pattern, opening))
    return _SUFFIXES.get(suffix) or next(shown, None)


def rdf_table(data: bytes, path: Path, form: RdfFormat) -> Table:
    unnamed: dict[str, str] = {}

    def label(term: Any) -> str:
        if type(term) is NamedNode:
            return term.value
        if form in (RdfFormat.TURTLE, RdfFormat.TRIG) and _GENERATED.fullmatch(term.value):
            return unnamed.setdefault(term.value, f"_:{path.name}#{len(unnamed)}")
        return str(term)

    cells, chunks, literals = [], [], 0
    try:
        for quad in pyoxigraph.parse(data, form, lenient=True):
            if type(tail := quad.object) not in (NamedNode, BlankNode):
                literals += 1
                continue
            cells += [label(quad.subject), quad.predicate.value, label(tail)]
            if len(cells) >= 300_000:  # Arrow holds a string in a third of Python's memory.
                chunks.append([pa.array(cells[at::3], TEXT) for at in range(3)])
                cells.clear()
    except SyntaxError as error:
        raise ValueError(f"{path} is not valid {form.name}: {error.msg}") from None
    chunks.append([pa.array(cells[at::3], TEXT) for at in range(3)])
    columns = [pa.chunked_array(column) for column in zip(*chunks, strict=True)]
    source = {"name": path.name, "format": form.name, "literals": literals}
    return Table(columns, ["subject", "predicate", "object"], source, unit="fact")


def sparql_resources(table: Table, positions: list[int]) -> Table:
    """SPARQL's TSV results, whose cells are RDF terms, with the labels that RDF files give."""
    resource = pc.match_substring_regex(table.labels(positions[2]), "^(<.*>$|_:)")
    resource = resource.fill_null(True).to_numpy()
    table = table.rows(resource)
    columns = list(table.columns)
    for position in positions:
        columns[position] = pc.replace_substring_regex(table.labels(position), "^<(.*)>$", r"\1")
    source = table.source | {"format": "SPARQL results", "literals": int((~resource).sum())}
    return replace(table, columns=columns, source=source)
