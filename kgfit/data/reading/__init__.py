"""From files, tables and rows to columns of labels, and from those to ids.

A source yields a `Table` (`sources`, and a module for each format), and a table yields facts,
queries, names or attributes.
"""

import importlib
from typing import Any

# Names load on first use, so that a program which only answers queries imports no reader.
_HOMES = {
    "QueryRow": "reading.queries",
    "ReadingError": "errors",
    "appended": "reading.indexing",
    "as_numbers": "triplets",
    "in_case_of": "reading.letter_case",
    "in_one_case": "reading.letter_case",
    "indexed": "reading.indexing",
    "input_files": "reading.folders",
    "literal_attributes": "reading.attributes",
    "read_attributes": "reading.attributes",
    "read_fact_rows": "reading.queries",
    "read_facts": "reading.triplets",
    "read_folder": "reading.folders",
    "read_names": "reading.names",
    "read_queries": "reading.queries",
    "read_query_rows": "reading.queries",
    "read_splits": "reading.triplets",
    "rows_in_case_of": "reading.queries",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"kgfit.data.{_HOMES[name]}"), name)
