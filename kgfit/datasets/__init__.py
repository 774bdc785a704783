"""Standard knowledge graphs by name."""

from pathlib import Path

from kgfit.data.graph import KnowledgeGraph

NAMES = ("countries",)


def load(name: str) -> KnowledgeGraph:
    files = [Path(__file__).with_name(name) / f"{s}.tsv" for s in ("train", "valid", "test")]
    rows = [[line.split("\t") for line in f.read_text().splitlines()[1:]] for f in files]
    return KnowledgeGraph.from_triplets(*rows)
