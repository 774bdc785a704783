"""Standard knowledge graphs by name."""

from kgfit.datasets.edges import WordNet18RR
from kgfit.datasets.loading import NAMES, load, resolve

__all__ = ["NAMES", "WordNet18RR", "load", "resolve"]
