"""How soon a saved model answers, without Keras.

Usage: python -m benchmarks.serving MODEL...

For each file it times `kgfit predict` from a new process, and one top-k query by label to a
predictor that is open already. Processor time is given too, as a busy machine moves it less.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import kgfit

_STARTS, _QUERIES, _WARM_UP = 7, 500, 20

# The command, followed by its own peak of memory.
_COMMAND = """
import sys
from benchmarks.harness import peak_gigabytes
from kgfit.cli import main
assert main(sys.argv[1:]) == 0
print(peak_gigabytes())
"""


def queries_of(predictor: kgfit.Predictor, count: int) -> list[tuple[str, str]]:
    """The heads and relations of random training facts."""
    facts = predictor.graph.train
    rows = np.random.default_rng(0).integers(len(facts), size=count)
    return [(head, relation) for head, relation, _ in facts[rows].labels()]


def cold(path: Path, query: tuple[str, str]) -> str:
    runs = []
    for _ in range(_STARTS):
        before = os.times()
        output = subprocess.check_output([sys.executable, "-c", _COMMAND, "predict", path, *query])
        _, _, user, system, wall = np.subtract(os.times(), before)
        runs.append((wall, user + system, 1000 * float(output.split()[-1])))
    return "{:.2f} s, {:.2f} s of processor time, {:,.0f} MB".format(*np.median(runs, axis=0))


def warm(predictor: kgfit.Predictor, queries: list[tuple[str, str]], k: int) -> str:
    times = []
    for query in queries:
        start = time.perf_counter()
        predictor.predict_tails(*query, k=k)
        times.append(1000 * (time.perf_counter() - start))
    return f"median {statistics.median(times[_WARM_UP:]):.3f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    for path in parser.parse_args().models:
        predictor = kgfit.load_predictor(path)
        size = len(predictor.index.entities)
        queries = queries_of(predictor, _WARM_UP + (_QUERIES if size < 10**6 else 5))
        print(f"{path.name}, {size:,} entities\n  kgfit predict: {cold(path, queries[0])}")
        for k in sorted({min(k, size) for k in (1, 10, 100, 1000, 20_000)}):
            print(f"  One warm query, k={k:,}: {warm(predictor, queries, k)}")


if __name__ == "__main__":
    main()
