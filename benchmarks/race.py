"""Training time to a given MRR."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.graphs import Graph
from benchmarks.harness import Finished

#: Called between steps or epochs with a function that gives the filtered test MRR.
Check = Callable[[Callable[[], float]], None]


def race(
    learn: Callable[[Check], Any], target: float, limit: float, every: float
) -> dict[str, Any]:
    """Trains to `target` or for `limit` seconds, and ranks after `every` so many, off the clock.

    Returns the `curve` of seconds and MRR, and whether the target was `reached`.
    """
    curve, start, due = [], perf_counter(), every

    def check(mrr: Callable[[], float]) -> None:
        nonlocal start, due
        seconds = perf_counter() - start
        if seconds < min(due, limit):
            return
        value = mrr()
        curve.append((seconds, value))
        if value >= target or seconds >= limit:
            raise Finished
        due, start = every * (math.floor(seconds / every) + 1), perf_counter() - seconds

    with contextlib.suppress(Finished):
        learn(check)
    return {"curve": curve, "reached": curve[-1][1] >= target}


def complex_mrr(
    graph: Graph, nodes: np.ndarray, relations: np.ndarray, inverses: np.ndarray | None = None
) -> float:
    """The filtered test MRR of ComplEx's complex tables, on both sides, with ties at the mean rank.

    A peer's own ranking of a test set takes longer than the race, so its tables are ranked here.
    """
    if not (np.isfinite(nodes).all() and np.isfinite(relations).all()):
        return 0.0
    known, table, ranks = graph.rivals(graph.test), np.hstack([nodes.real, nodes.imag]), []
    inverses = relations.conj() if inverses is None else inverses
    for order, rows in (([0, 1, 2], relations), ([2, 1, 0], inverses)):
        answers = defaultdict(list)
        for anchor, relation, answer in known[:, order].tolist():
            answers[anchor, relation].append(answer)
        for block in np.array_split(graph.test[:, order], math.ceil(len(graph.test) / 256)):
            queries = nodes[block[:, 0]] * rows[block[:, 1]]
            products = np.hstack([queries.real, queries.imag]) @ table.T
            for scores, (anchor, relation, answer) in zip(products, block.tolist(), strict=True):
                own = scores[answer]
                scores[answers[anchor, relation]] = -np.inf
                above, level = np.count_nonzero(scores > own), np.count_nonzero(scores == own)
                ranks.append(1 + above + level / 2)
    return float(np.mean(1 / np.array(ranks)))
