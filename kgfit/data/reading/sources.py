"""One way in for files and for tables in memory."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kgfit.data.paths import path_digest
from kgfit.data.reading import files
from kgfit.data.reading.columns import simplified
from kgfit.data.reading.delimited import delimited_table
from kgfit.data.reading.layout import IsHeader
from kgfit.data.reading.table import Table, from_memory


def read_table(
    source: Any,
    is_header: IsHeader,
    named: Iterable[Any] = (),
    *,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> Table:
    """The cells of a file or of a table in memory.

    Args:
        source: A path, or whatever `from_memory` takes.
        is_header: Tells a header from data, in delimited text.
        named: The columns that the user asked for; a line that holds their names is the header.
        separator, encoding, header: What the user knows better.
    """
    if header is not None and not isinstance(header, bool):  # In pandas, 0 means that there is one.
        raise ValueError(f"header must be True or False; got {header!r}.")
    names = {simplified(name) for name in named if isinstance(name, str) and not name.isdecimal()}
    if not isinstance(source, str | os.PathLike):
        table = from_memory(source)
        if table.header is None and len(table) and (header or (names and header is None)):
            first = [str(next(iter(column))) for column in table.columns]
            table = replace(table, columns=[column[1:] for column in table.columns], header=first)
        return table
    path = Path(source).expanduser()
    table = _file_table(path, names, is_header, separator, encoding, header)
    return replace(table, source=table.source | {"path_digest": path_digest(path)})


def _file_table(
    path: Path,
    names: set[str],
    is_header: IsHeader,
    separator: str | None,
    encoding: str | None,
    header: bool | None,
) -> Table:
    from kgfit.data.reading import rdf

    data, suffix = files.read_bytes(path), files.plain_name(path).suffix
    if suffix == ".parquet" or data[:4] == data[-4:] == b"PAR1":
        return files.parquet_table(data, path).without_empty_rows()
    data = files.to_utf8(data, path, encoding)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'\s*\{\s*"[^"]*"\s*:', data[:4096]):
        return files.json_table(data, path).without_empty_rows()
    if separator is None and (form := rdf.rdf_format(data, suffix)):
        return rdf.rdf_table(data, path, form)
    if re.match(rb"\s*<(\?xml|!DOCTYPE|html|rdf:RDF)", data[:4096]):
        raise ValueError(f"{path} is XML or HTML. Convert it to Turtle, N-Triples or CSV.")

    def holds_names(cells: list[str]) -> bool:
        return names <= set(map(simplified, cells))

    return delimited_table(data, path, holds_names if names else is_header, separator, header)
