"""Formats that kgfit knows and does not read, so that none is taken for delimited text."""

import re

from kgfit.data.reading.files import File

_TO_RDF = "Convert it to RDF/XML or Turtle, as ROBOT and Protégé do."
_TO_GRAPHML = "Save it as GraphML."
_TO_TABLE = "Save its facts as CSV or Parquet."

# What each is, the way out, its suffixes, and a pattern for its first bytes.
_FORMATS = [
    (
        "an ontology in the OBO format",
        "Take its OWL or OBO Graphs JSON edition, which most ontologies publish.",
        ".obo",
        rb"format-version: ?1\.\d|(?s:.*\n)?\[Term]\s+id:",
    ),
    ("OWL's functional or Manchester syntax", _TO_RDF, ".ofn .omn", rb"Prefix(\(\w*:=|: \w*: )<"),
    ("RDF in the HDT format", "Convert it to N-Triples, with hdt2rdf.", ".hdt", rb"\$HDT"),
    ("GML", _TO_GRAPHML, ".gml", rb'(Creator ".*\s+)?graph\s+\[\s'),
    ("Graphviz's DOT", _TO_GRAPHML, ".dot .gv", rb'(strict )?(di)?graph( [\w"]+)?\s*\{\s'),
    ("a Pajek network", _TO_GRAPHML, ".paj", rb"\*[Vv]ertices \d"),
    ("a Cypher script", "Export the graph as CSV, with APOC.", ".cypher .cql", rb"CREATE \("),
    ("an SQL script", _TO_TABLE, ".sql", rb"(CREATE TABLE|INSERT INTO) \S+ ?(\(|VALUES)"),
    ("YAML", "Save it as JSON.", ".yaml .yml", rb"%YAML"),
    ("an SQLite database", _TO_TABLE, "", rb"SQLite format 3\0"),
    ("a Python pickle", _TO_TABLE, ".pkl .pickle .gpickle", rb"\x80[\x02-\x05]"),
    ("a NumPy array", "Load it, and pass it to `from_ids`.", "", rb"\x93NUMPY"),
    ("an Arrow or Feather file", _TO_TABLE, "", rb"ARROW1\0"),
    ("an HDF5 file", _TO_TABLE, "", rb"\x89HDF"),
    ("a PDF document", _TO_TABLE, "", rb"%PDF-"),
    ("an OpenDocument file", "Save it as .xlsx or CSV.", ".ods", rb"(?s)PK\x03\x04.{26}mimetype"),
    ("a binary Excel workbook", "Save it as .xlsx or CSV.", ".xlsb", rb"(?!)"),
    (
        "an archive",
        "Unpack it, and read the folder.",
        "",
        rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a",
    ),
]


def refuse(file: File, is_separated: bool) -> None:
    """Raises for such a file, unless the user has said what separates its cells."""
    opening = file.data[:4096].removeprefix(b"\xef\xbb\xbf")
    for name, way_out, suffixes, pattern in _FORMATS if not is_separated else ():
        if file.suffix in suffixes.split() or re.match(pattern, opening):
            raise ValueError(f"{file.name} is {name}, a format that kgfit does not read. {way_out}")
