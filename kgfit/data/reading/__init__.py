"""From files, tables and rows to columns of labels."""

from kgfit.data.reading.folders import read_folder
from kgfit.data.reading.names import read_names
from kgfit.data.reading.triplets import as_numbers, read_facts, read_queries

__all__ = ["as_numbers", "read_facts", "read_folder", "read_names", "read_queries"]
