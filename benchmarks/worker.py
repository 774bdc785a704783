"""One contender's process: measures the cases of a job, and prints a line of JSON for each."""

import contextlib
import functools
import importlib
import importlib.metadata
import json
import subprocess
import sys
import traceback
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import Any

from benchmarks.cases import Case
from benchmarks.graphs import Graph
from benchmarks.harness import measure, peak_gigabytes, repeat, reset_peak, spread
from benchmarks.race import race

_STARTS = 3
_load = functools.lru_cache(1)(Graph.load)

# All that a new process does before its first answer. It leaves at once, so exit is not timed.
_START = """
import os, sys
from pathlib import Path
from benchmarks.harness import peak_gigabytes
from {module} import answer
answer(Path(sys.argv[1]))
print(peak_gigabytes(), flush=True)
os._exit(0)
"""


def start_up(module: ModuleType, case: Case, path: Path) -> dict[str, Any]:
    saved = path.with_name(f"{module.__name__}.{case.channels}")
    module.save(case, _load(path), saved)
    command, rates = [sys.executable, "-c", _START.format(module=module.__name__), saved], []
    for _ in range(_STARTS):
        start = perf_counter()
        peak = subprocess.check_output(command).split()[-1]
        rates.append(1 / (perf_counter() - start))
    return {"rate": spread(rates), "peak": float(peak)}


def read(module: ModuleType, case: Case, path: Path, seconds: float) -> dict[str, Any]:
    def rate(function: Any) -> dict[str, float]:
        def loop(tick: Any) -> None:
            tick(1)  # A read is too long to spend one on warming up.
            repeat(function, 1, tick)

        return measure(loop, seconds)["rate"]

    latest = []

    def once() -> None:
        latest.clear()
        latest.append(module.reading(path))

    result = {"rate": rate(once), "peak": peak_gigabytes()}
    return result | ({"split": rate(latest[0].split)} if module.DISTRIBUTION == "kgfit" else {})


def run(module: ModuleType, task: str, seconds: float, job: dict[str, Any]) -> dict[str, Any]:
    case, path = Case(*job["case"]), Path(job["path"])
    if case.model in getattr(module, "LACKS", ()):
        return {"problem": "no such model"}
    reset_peak()
    if task == "answer":
        return start_up(module, case, path)
    if task == "reading":
        return read(module, case, path, seconds)
    graph = _load(path)
    loop = functools.partial(getattr(module, task), case, graph)
    result = race(loop, case.mrr, *job["clock"]) if task == "learn" else measure(loop, seconds)
    if task == "ranking":
        facts = graph.test[: case.size].tolist()
        queries = len({(h, r) for h, r, _ in facts}) + len({(t, r) for _, r, t in facts})
        result["distinct"] = queries / (2 * len(facts))
    return result | {"peak": peak_gigabytes(), "num_nodes": graph.num_nodes}


def main(name: str, task: str, seconds: float, jobs: list[dict[str, Any]]) -> None:
    report = functools.partial(print, file=sys.stdout, flush=True)
    with contextlib.redirect_stdout(sys.stderr):
        try:
            module = importlib.import_module(f"benchmarks.contenders.{name}")
        except ModuleNotFoundError as error:
            report(*[json.dumps({"problem": "missing", "cause": str(error)})] * len(jobs), sep="\n")
            return
        version = importlib.metadata.version(module.DISTRIBUTION)
        for job in jobs:
            try:
                result = run(module, task, seconds, job)
            except Exception as error:
                traceback.print_exc()
                result = {"problem": "failed", "cause": type(error).__name__}
            report(json.dumps(result | {"version": version}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
