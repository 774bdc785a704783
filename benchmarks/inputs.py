"""Writes the files that the contenders read."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import kgfit
from benchmarks.cases import Case

_RELATIONS = 200


def prepare(case: Case, folder: Path) -> Path:
    """The case's graph as arrays, or its file of labelled facts."""
    is_file = case.data == "file"
    path = folder / (f"{case.size}.tsv" if is_file else f"{case.data}.npz")
    if path.exists():
        return path
    if is_file:
        _write_labels(path, case.size)
    else:
        graph = skewed_graph() if case.data == "million" else kgfit.datasets.load(case.data)
        sizes = graph.num_nodes, graph.num_relations
        np.savez(path, sizes=sizes, train=graph.train, valid=graph.valid, test=graph.test)
    return path


def skewed_graph(num_nodes: int = 10**6) -> kgfit.KnowledgeGraph:
    """Two facts an entity. Each is a head in training; 1% of them are a fifth of the tails."""
    random, count, held = np.random.default_rng(0), 2 * num_nodes, num_nodes // 100
    columns = [
        np.arange(count) % num_nodes,
        _skewed(random, _RELATIONS, count, power=2),
        _skewed(random, num_nodes, count, power=3),
    ]
    facts = np.stack(columns, axis=1)
    facts[:, [0, 2]] = random.permutation(num_nodes)[facts[:, [0, 2]]]  # Hubs are not neighbours.
    train, valid, test = np.split(facts, [count - 2 * held, count - held])
    return kgfit.KnowledgeGraph.from_ids(num_nodes, _RELATIONS, train, valid, test)


def _skewed(random: np.random.Generator, distinct: int, count: int, power: int) -> np.ndarray:
    return (random.random(count) ** power * distinct).astype(np.int64)


def _write_labels(path: Path, count: int) -> None:
    random = np.random.default_rng(0)

    def labels(prefix: str, distinct: int) -> pa.Array:
        numbers = pa.array(_skewed(random, distinct, count, power=2))
        return pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), "")

    entities = "entity/Q", count // 10
    columns = [labels(*entities), labels("P", _RELATIONS), labels(*entities)]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, names=["head", "relation", "tail"]), path, options)
