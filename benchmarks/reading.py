"""Time and memory of reading, indexing and splitting labelled facts, beside PyKEEN if installed.

Usage: python benchmarks/reading.py [--facts 1000000 10000000] [--no-peer]

The facts are random, with one entity for every ten facts, skewed degrees and 200 relations. Each
measurement runs in a process of its own, and imports are not timed.
"""

import argparse
import importlib.util
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


def write_facts(path: Path, count: int) -> None:
    random = np.random.default_rng(0)

    def labels(prefix: str, distinct: int) -> pa.Array:
        numbers = pa.array((random.random(count) ** 2 * distinct).astype(np.int64))
        return pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), "")

    columns = [labels("entity/Q", count // 10), labels("P", 200), labels("entity/Q", count // 10)]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, names=["head", "relation", "tail"]), path, options)


def peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def with_kgfit(path: Path) -> dict[str, float]:
    from kgfit import KnowledgeGraph

    KnowledgeGraph.from_triplets([("a", "r", "b")])  # Arrow imports more on first use.
    start = time.perf_counter()
    graph = KnowledgeGraph.from_file(path)
    read, peak = time.perf_counter(), peak_gigabytes()
    graph.split()
    split = time.perf_counter() - read
    return {"read": read - start, "peak": peak, "split": split, "facts": len(graph.train)}


def with_pykeen(path: Path) -> dict[str, float]:
    from pykeen.triples import TriplesFactory

    start = time.perf_counter()
    facts = TriplesFactory.from_path(path).num_triples
    return {"read": time.perf_counter() - start, "peak": peak_gigabytes(), "facts": facts}


def alone(function: Callable, *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    for count in arguments.facts:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "facts.tsv")
            alone(write_facts, path, count)
            ours = alone(with_kgfit, path)
            line = "read {read:.2f} s, {peak:.2f} GB; split {split:.2f} s".format(**ours)
            print(f"{count:,} facts, kgfit: {line}", flush=True)
            if not arguments.no_peer and importlib.util.find_spec("pykeen"):
                peer = alone(with_pykeen, path)
                assert peer["facts"] == ours["facts"]
                line = "read {read:.2f} s, {peak:.2f} GB".format(**peer)
                print(
                    f"{count:,} facts, PyKEEN: {line}; {peer['read'] / ours['read']:.1f}x as long"
                )


if __name__ == "__main__":
    main()
