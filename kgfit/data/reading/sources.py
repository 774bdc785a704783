"""One way in for files and for tables in memory: a source yields a table."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data import paths
from kgfit.data.labels import TEXT, to_labels
from kgfit.data.reading.formats import graphs
from kgfit.data.reading.headers import IsHeader, simplified
from kgfit.data.reading.memory import from_memory
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.split_files import refuse_mixed_splits
from kgfit.data.reading.table import Table

if TYPE_CHECKING:
    from kgfit.data.reading.files import File

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonld")
_UNTRIMMED_FORMATS = ("Parquet", "JSON", "JSON Lines")
_JSON_OPENING = re.compile(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[\s*["\d]|\s*\["[^\n]*"\]\s*\n')


def single_sources(source: Any) -> list[Any]:
    """Each file of a path, a pattern, a folder of parts or a list of them; else the source."""
    is_list = isinstance(source, list | tuple) and source and all(map(_is_path, source))
    if not _is_path(source) and not is_list:
        return [source]
    found = paths.expanded(source)
    if is_list and all(isinstance(it, str) for it in source) and not any(map(Path.exists, found)):
        return [source]  # More likely one row of labels, for which there is a better message.
    files = [file for path in found for file in (paths.parts_in(path) or [path])]
    refuse_mixed_splits(files)
    return files


def read_table(
    source: Any,
    is_header: IsHeader,
    options: TableOptions,
    needed: Iterable[Any] = (),
    optional: Iterable[Any] = (),
) -> Table:
    """The cells of one file, or of a table or a NetworkX graph in memory.

    Args:
        source: A path, or whatever `from_memory` takes.
        is_header: Tells a header from data, in delimited text and in workbooks.
        options: What the user knows better.
        needed: The columns that the user asked for; a line that holds their names is the header.
        optional: Columns that it may lack; without the others, they also mark the header.
    """
    names, hints = _names(needed), _names(optional)

    def marks_header(cells: list[str]) -> bool:
        found = set(map(simplified, cells)) if names or hints else set()
        return names <= found if names else bool(hints & found) or is_header(cells)

    if _is_path(source):
        from kgfit.data.reading.files import File

        path = Path(source).expanduser()
        table = _file_table(File.read(path), marks_header, options)
        if table.source.format in _UNTRIMMED_FORMATS and not table.is_exact:
            table = replace(table, columns=list(map(_trimmed, table.columns)))
        table = table.without_empty_rows()
        table = _with_partitions(table, path) if table.source.format == "Parquet" else table
    elif hasattr(source, "is_multigraph"):
        return graphs.networkx_table(source)
    else:
        table = from_memory(source)
    if table.header is None and table.source.header is None and len(table):  # Plain rows.
        first = [str(next(iter(column))) for column in table.columns]
        is_marked = bool(names) or (table.source.is_file and marks_header(first))
        if is_marked if options.header is None else options.header:
            table = replace(table.rows(np.arange(len(table)) > 0), header=first)
    return graphs.apoc_edges(table)


def _trimmed(column: Any) -> Any:
    """A table that was saved from a spreadsheet keeps the spaces that were typed around cells."""
    if not isinstance(column, pa.ChunkedArray):
        return [cell.strip() if isinstance(cell, str) else cell for cell in column]
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_text = kind in (pa.string(), pa.string_view(), TEXT)
    return pc.utf8_trim_whitespace(to_labels(column)) if is_text else column


def _with_partitions(table: Table, path: Path) -> Table:
    """Spark and Hive keep a column in the names of folders, such as `relation=knows`."""
    for folder in itertools.takewhile(lambda it: "=" in it.name, path.parents):
        name, _, value = map(unquote, folder.name.partition("="))
        if name not in (header := table.header or []):
            column = pa.repeat(pa.scalar(value, TEXT), len(table))
            table = replace(table, columns=[*table.columns, column], header=[*header, name])
    return table


def _file_table(file: File, is_header: IsHeader, options: TableOptions) -> Table:
    """Tells the format by the content, and by the suffix where that is not enough."""
    from kgfit.data.reading.formats import delimited, unread

    unread.refuse(file, is_separated=options.separator is not None)
    if file.suffix == ".parquet" or file.data[:4] == file.data[-4:] == b"PAR1":
        from kgfit.data.reading.formats.parquet import parquet_table

        return parquet_table(file)
    if file.data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        from kgfit.data.reading.formats.workbook import workbook_table

        return workbook_table(file, is_header, options)
    file = file.as_utf8(options.encoding)
    if (table := delimited.own_table(file, options)) is not None:
        return table
    if b"\xef" in file.data:  # Files that were joined have a byte-order mark each.
        file = replace(file, data=file.data.replace(b"\n\xef\xbb\xbf", b"\n"))
    if options.separator is None and (table := _structured_table(file)) is not None:
        return table
    file.check_is_text()
    if file.suffix == ".sif":
        from kgfit.data.reading.formats.sif import sif_table

        if (table := sif_table(file, is_header, options)) is not None:
            return table
    return delimited.delimited_table(file, is_header, options)


def _structured_table(file: File) -> Table | None:
    """The table of JSON, RDF or XML; None for any other text."""
    opening = file.data[:4096]
    if file.suffix in _JSON_SUFFIXES or _JSON_OPENING.match(opening):
        from kgfit.data.reading.formats.json import json_table

        file.check_is_text()
        return json_table(file)
    if re.match(rb"\s*<(\?xml|!DOCTYPE|!--|html|(\w+:)?RDF\b|[\w:]+\s+xmlns|graphml)", opening):
        from kgfit.data.reading.formats.xml import xml_table

        return xml_table(file)
    from kgfit.data.reading.formats import rdf

    return None if (form := rdf.text_format(file)) is None else rdf.rdf_table(file, form)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _names(columns: Iterable[Any]) -> set[str]:
    return {simplified(name) for name in columns if isinstance(name, str) and not name.isdecimal()}
