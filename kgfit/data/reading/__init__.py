"""From files, tables and rows to columns of labels.

A source yields a `Table` (`sources`, and a module for each format), and a table yields facts,
queries or names. A format's module, and so its library, is imported only when it is needed.
"""

from kgfit.data.reading.folders import read_folder
from kgfit.data.reading.names import read_names
from kgfit.data.reading.queries import QueryRow, read_queries, read_query_rows
from kgfit.data.reading.triplets import as_numbers, read_facts

__all__ = [
    "QueryRow",
    "as_numbers",
    "read_facts",
    "read_folder",
    "read_names",
    "read_queries",
    "read_query_rows",
]
