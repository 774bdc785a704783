"""RDF, by its grammar. A fact whose object is a literal links no two entities, and is set aside.

The parser has no way to load a document, so a remote JSON-LD context is an error.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.facts import Literals
from kgfit.data.labels import TEXT, chained, in_one_piece
from kgfit.data.reading.files import File
from kgfit.data.reading.table import BadRow, Table

if TYPE_CHECKING:
    from pyoxigraph import Quad

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"

MOST_NESTING = 100

_SUFFIXES = {
    ".nt": "N_TRIPLES",
    ".nq": "N_QUADS",
    ".ttl": "TURTLE",
    ".n3": "TURTLE",
    ".trig": "TRIG",
}
_OPENINGS = {
    "TURTLE": rb"(?i)(@?prefix\s+\S*:\s*<|@?base\s+<)",
    "N_QUADS": rb"(<[^<>\s]*>|_:\S+)\s+<[^<>\s]*>\s.*\.[ \t]*(\r|\n|$)",
}
_BY_LINE = ("N_TRIPLES", "N_QUADS")
_LABELS = {
    "http://www.w3.org/2000/01/rdf-schema#label",
    "http://www.w3.org/2004/02/skos/core#prefLabel",
}
_GENERATED = re.compile("[0-9a-f]{24,32}")  # The parser's random name for Turtle's `[]`.
# Relative IRIs resolve against this, which is then taken off: no label tells where a file lay.
_BASE = "http://relative.invalid/"
_CHUNK = 300_000  # Arrow holds a string in a third of Python's memory.


def text_format(file: File) -> str | None:
    """The kind of Turtle or N-Triples that the suffix or the first statement shows, if any."""
    opening = re.sub(rb"(?m)^#.*", b"", file.data[:4096]).lstrip()
    shown = (form for form, pattern in _OPENINGS.items() if re.match(pattern, opening))
    return _SUFFIXES.get(file.suffix) or next(shown, None)


def rdf_table(file: File, form: str) -> Table:
    """The links of a file in one of pyoxigraph's formats, such as "TURTLE"."""
    _check_nesting(file, b"<<(", b")>>")
    links = _Links(file, form).read(_statements(file.data, form))
    if links.is_sound:
        return links.table()
    if form == "N_QUADS" and file.suffix not in _SUFFIXES:  # Turtle can start in the same way.
        links = _Links(file, "TURTLE").read(_statements(file.data, "TURTLE"))
        if links.is_sound:
            return links.table()
    # A lenient parser lets an open quote or bracket swallow the statements that follow.
    links = _Links(file, form)
    if form not in _BY_LINE:
        return links.read(_statements(file.data, form, lenient=False)).table()
    for number, line in enumerate(file.data.splitlines(), 1):
        found = list(_statements(line, form))
        if errors := [it for it in found if isinstance(it, SyntaxError)]:
            links.refuse(number, errors[0])
        else:
            links.read(iter(found))
    return links.table()


def rdf_xml_table(file: File) -> Table:
    return _whole(file, "RDF_XML")


def json_ld_table(file: File) -> Table:
    return _whole(file, "JSON_LD")


def results_table(file: File, form: str) -> Table:
    """SPARQL's results in "JSON" or "XML", with RDF terms as cells."""
    import pyoxigraph

    _check_nesting(file, b"triple>", b"</triple>")
    try:
        results = pyoxigraph.parse_query_results(
            file.data, getattr(pyoxigraph.QueryResultsFormat, form)
        )
        if not isinstance(results, pyoxigraph.QuerySolutions):
            raise ValueError(f"{file.name} answers a SPARQL query with yes or no, and has no rows.")
        header, rows = [variable.value for variable in results.variables], []
        for solution in results:
            rows.append([None if term is None else str(term) for term in solution])
            file.check_size(8 * len(rows) * len(header))
    except SyntaxError as error:
        raise ValueError(f"{file.name} holds no valid SPARQL results: {error.msg}") from None
    columns = [pa.array([row[at] for row in rows], TEXT) for at in range(len(header))]
    return as_results(Table(columns, header, file.source("SPARQL results")), file)


def as_results(table: Table, file: File) -> Table:
    """Marks a table as SPARQL's results, whose cells are RDF terms."""
    has_blanks = any(pc.any(pc.starts_with(column, "_:")).as_py() for column in table.columns)
    table = replace(table, notation="RDF", blank_scope=_scope(file) if has_blanks else None)
    return table.described(format="SPARQL results")


def _check_nesting(file: File, opening: bytes, closing: bytes) -> None:
    """The parser recurses into a statement about a statement, and could run out of stack."""
    if file.data.count(opening) > MOST_NESTING and any(
        part.count(opening) > MOST_NESTING for part in file.data.split(closing)
    ):
        raise ValueError(f"{file.name} nests statements deeper than the limit of {MOST_NESTING}.")


def _whole(file: File, form: str) -> Table:
    """The links of a format whose parser cannot go on after an error."""
    return _Links(file, form).read(_statements(file.data, form), goes_on=False).table()


def _statements(data: bytes, form: str, lenient: bool = True) -> Iterator[Quad | SyntaxError]:
    import pyoxigraph

    parser = pyoxigraph.parse(
        data, getattr(pyoxigraph.RdfFormat, form), base_iri=_BASE, lenient=lenient
    )
    for _ in range(len(data) + 1):  # Each error takes a byte at least, unless the parser is stuck.
        try:
            yield from parser
            return
        except SyntaxError as error:
            yield error


def _scope(file: File) -> str:
    return hashlib.sha256(file.data).hexdigest()[:8]


class _Links:
    """Collects the statements of one file: links and literals as columns, labels as names."""

    def __init__(self, file: File, form: str) -> None:
        import pyoxigraph

        self._file, self._form = file, form
        self._title = getattr(pyoxigraph.RdfFormat, form).name
        self._named, self._blank = pyoxigraph.NamedNode, pyoxigraph.BlankNode
        self._cells: list[str] = []
        self._chunks: list[list[pa.Array]] = []
        self._values: list[str] = []  # Each literal's subject, predicate, value and language.
        self._value_chunks: list[list[pa.Array]] = []
        self._names: dict[str, tuple[int, str]] = {}  # The best so far, after its rank.
        self._blanks: dict[str, str] = {}
        self._unparsed: dict[int, BadRow] = {}
        self._literals = self._size = 0

    def read(self, statements: Iterator[Any], goes_on: bool = True) -> _Links:
        cells, named, most = self._cells, self._named, self._file.most_bytes
        for quad in statements:
            if isinstance(quad, SyntaxError):
                if not goes_on:
                    raise self._fatal(quad)
                self.refuse(quad.lineno or 0, quad)
                continue
            head, relation, tail = quad.subject, quad.predicate.value, quad.object
            head = head.value if type(head) is named else self._blank_label(head)
            if type(tail) is named or type(tail) is self._blank:
                tail = tail.value if type(tail) is named else self._blank_label(tail)
                cells += (head, relation, tail)
                self._size += len(head) + len(relation) + len(tail)
            else:
                self._literals += 1
                self._size += len(head) + len(relation)
                if hasattr(tail, "language"):  # Otherwise it is a quoted statement.
                    self._values += (head, relation, tail.value, tail.language or "")
                    if relation in _LABELS:
                        self._name(head, tail.value, tail.language)
            if self._size > most:  # A long prefix, used often.
                self._file.check_size(self._size)
            if len(cells) + len(self._values) >= _CHUNK:
                self._flush()
        return self

    def refuse(self, line: int, error: SyntaxError) -> None:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg)
        complaint = f"line {line} is not valid {self._title} ({cause:.200})"
        self._unparsed.setdefault(line, BadRow(line, complaint))

    @property
    def is_sound(self) -> bool:
        """Whether there was no error, and no statement ran on into the next."""
        self._flush()
        columns = [chained(column) for column in zip(*self._chunks, strict=True)]
        if self._form in _BY_LINE:
            count = len(columns[0]) + self._literals
            data = self._file.data
            is_whole = count >= data.count(b"\n") + (data[-1:] != b"\n") or count >= len(
                re.findall(rb"(?m)^[ \t]*[^#\s]", data)
            )
        else:
            is_whole = not any(pc.any(pc.match_substring(it, "\n")).as_py() for it in columns)
        return is_whole and not self._unparsed

    def table(self) -> Table:
        self._flush()
        columns = [self._as_written(chained(column)) for column in zip(*self._chunks, strict=True)]
        ids = self._as_written(chained([pa.array(list(self._names), TEXT)]))
        names = pa.array([name for _, name in self._names.values()], TEXT)
        return Table(
            columns,
            ["subject", "predicate", "object"],
            self._file.source(
                self._title, literals=self._literals, unit="line" if self._unparsed else "fact"
            ),
            unparsed=tuple(self._unparsed.values()),
            nodes=Table([ids, names], ["id", "name"]),
            blank_scope=_scope(self._file) if self._blanks else None,
            literals=self._kept_literals() if self._literals else None,
        )

    def _kept_literals(self) -> Literals:
        """Of a predicate that has values in English, those in other languages are left out."""
        ids, keys, values, languages = map(chained, zip(*self._value_chunks, strict=True))
        is_english = pc.match_substring_regex(languages, "(?i)^en(-|$)")
        has_english = pc.is_in(keys, value_set=keys.filter(is_english).unique())
        keep = pc.or_(pc.or_(is_english, pc.equal(languages, "")), pc.invert(has_english))
        columns = self._as_written(ids), self._as_written(keys), values
        return Literals(*(in_one_piece(column.filter(keep)) for column in columns))

    def _flush(self) -> None:
        self._chunks.append([pa.array(self._cells[at::3], TEXT) for at in range(3)])
        self._value_chunks.append([pa.array(self._values[at::4], TEXT) for at in range(4)])
        self._cells.clear()
        self._values.clear()

    def _blank_label(self, term: Any) -> str:
        if (label := self._blanks.get(text := str(term))) is None:
            is_unnamed = self._form not in _BY_LINE and _GENERATED.fullmatch(text[2:])
            label = (
                f"_:{self._file.name.replace('@', '')}#{len(self._blanks)}" if is_unnamed else text
            )
            self._blanks[text] = label
        return label

    def _name(self, subject: str, name: str, language: str | None) -> None:
        """A name in English or in no language wins over the others."""
        rank = int((language or "en").partition("-")[0].lower() != "en")
        if rank < self._names.get(subject, (2, ""))[0]:
            self._names[subject] = rank, name

    def _as_written(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not pc.any(pc.starts_with(column, _BASE)).as_py():
            return column
        column = pc.replace_substring_regex(column, f"^{re.escape(_BASE)}", "", max_replacements=1)
        return pc.if_else(pc.equal(column, ""), pa.scalar("<>", TEXT), column)

    def _fatal(self, error: SyntaxError) -> ValueError:
        if "remote context" in error.msg:
            return ValueError(
                f"{self._file.name} names a JSON-LD context by its address, and kgfit fetches "
                "nothing. Put the context's content in its place, or convert the file to N-Triples."
            )
        return ValueError(f"{self._file.name} is not valid {self._title}: {error.msg:.300}")
