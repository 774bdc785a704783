"""Trains the presets and the defaults, and writes their tables: `python -m benchmarks.recipes`."""

import argparse
import fcntl
import json
import os
import time
import warnings
from pathlib import Path
from typing import Any

import kgfit
from benchmarks import tables
from benchmarks.pages import fill

RESULTS = Path(__file__).with_suffix(".json")
PAGE = Path(__file__).parents[1] / "docs/recipes.md"

# Filtered test MRR: LibKGE's tuned figure and the best published one. The page has the sources.
PUBLISHED = {
    "fb15k-237:transe": (0.313, 0.327),
    "fb15k-237:distmult": (0.343, 0.345),
    "fb15k-237:complex": (0.348, 0.388),
    "fb15k-237:rotate": (0.333, 0.338),
    "fb15k-237:quate": (None, None),
    "wn18rr:transe": (0.228, 0.233),
    "wn18rr:distmult": (0.452, 0.453),
    "wn18rr:complex": (0.475, 0.491),
    "wn18rr:rotate": (0.478, 0.480),
    "wn18rr:rescal": (None, 0.498),
    "umls:complex": (None, 0.971),
    "kinship:complex": (None, 0.916),
    "nations:complex": (None, 0.827),
    "codex-s:complex": (0.465, 0.473),
    "codex-m:complex": (0.337, 0.352),
}
DEFAULTS = [
    f"{data}:{model}:default" for data in ("fb15k-237", "wn18rr") for model in kgfit.models.MODELS
]
_COLUMNS = "Data, model", "MRR", "Hits@1", "Hits@10", "Minutes", "Cores"


def measure(case: str) -> dict[str, Any]:
    data, name, *is_default = case.split(":")
    graph = kgfit.datasets.load(data)
    start = time.perf_counter()
    model = kgfit.workflow.Plan(name, preset=None if is_default else "best").build(graph)
    model.fit(graph.train, verbose=0)
    seconds = time.perf_counter() - start
    with warnings.catch_warnings(action="ignore"):  # Of test entities that training lacks.
        valid, test = (model.rank(facts).metrics() for facts in (graph.valid, graph.test))
    cores = len(os.sched_getaffinity(0))
    return {
        "model": type(model).__name__,
        "seconds": seconds,
        "cores": cores,
        "valid": valid["mrr"],
        **test,
    }


def cells(case: str, row: dict[str, Any]) -> tuple[str, ...]:
    metrics = (f"{row[metric]:.3f}" for metric in ("mrr", "hits_at_1", "hits_at_10"))
    name = f"{case.partition(':')[0]}, {row['model']}"
    return name, *metrics, f"{row['seconds'] / 60:.1f}", str(row["cores"])


def both_tables(results: dict[str, dict[str, Any]]) -> dict[str, str]:
    defaults = [cells(case, results[case]) for case in DEFAULTS if case in results]
    presets = [
        (*cells(case, results[case]), *(f"{mrr:.3f}" if mrr else "" for mrr in published))
        for case, published in PUBLISHED.items()
        if case in results
    ]
    return {
        "defaults": tables.markdown(_COLUMNS, defaults),
        "presets": tables.markdown((*_COLUMNS, "LibKGE", "Best published"), presets),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="DATA:MODEL or DATA:MODEL:default; else all")
    for case in parser.parse_args().cases or [*DEFAULTS, *PUBLISHED]:
        row = measure(case)
        print(case, row, flush=True)
        with RESULTS.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # Runs on separate cores share the file.
            file.seek(0)
            results = json.loads(file.read() or "{}") | {case: row}
            file.truncate(0)
            file.write(json.dumps(results, indent=1, sort_keys=True) + "\n")
            fill(PAGE, both_tables(results))


if __name__ == "__main__":
    main()
