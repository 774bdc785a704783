"""Where a model does well. Each takes the ranks of `"model"` and of the baselines, by name."""

import itertools
from typing import Any

import numpy as np

from kgfit.inference.ranks import Ranks

_RANK_EDGES = (1, 3, 10, 30, 100, 300, 1000)


def by_relation(everyone: dict[str, Ranks]) -> list[dict[str, Any]]:
    parts = {name: ranks.by_relation() for name, ranks in everyone.items()}
    own, relations = parts.pop("model"), everyone["model"].facts.graph.relations
    rows = [
        {
            "relation": label,
            "name": relations.display(ranks.facts[0, 1])[0],
            "count": len(ranks),
            **ranks.metrics(),
            "baselines": {
                name: part[label].metrics()["mrr"] for name, part in parts.items() if label in part
            },
        }
        for label, ranks in own.items()
    ]
    return sorted(rows, key=lambda row: -row["count"])


def by_degree(everyone: dict[str, Ranks], degrees: np.ndarray) -> list[dict[str, Any]]:
    """MRR by the number of training facts that the answer is in: 0, 1 to 3, 4 to 15, ..."""
    own = everyone["model"]
    answers = np.asarray(own.facts)[:, [0 if side == "head" else 2 for side in own.sides]]
    edges = np.append(0, 4 ** np.arange(17))
    bands = np.searchsorted(edges, degrees[answers], side="right") - 1
    return [
        {
            "degree": _span(edges[band], edges[band + 1] - 1),
            "queries": int((bands == band).sum()),
            "mrr": {n: float((1 / r.values[bands == band]).mean()) for n, r in everyone.items()},
        }
        for band in np.unique(bands)
    ]


def by_rank(everyone: dict[str, Ranks]) -> list[dict[str, Any]]:
    """The share of the queries whose answer has rank 1, 2 to 3, 4 to 10, ..."""
    worst = max(ranks.values.max() for ranks in everyone.values())
    edges = [0, *(edge for edge in _RANK_EDGES if edge < worst), int(np.ceil(worst))]
    return [
        {
            "rank": _span(low + 1, high),
            "share": {
                name: float(((low < ranks.values) & (ranks.values <= high)).mean())
                for name, ranks in everyone.items()
            },
        }
        for low, high in itertools.pairwise(edges)
    ]


def _span(first: int, last: int) -> str:
    return f"{first:,}" if first == last else f"{first:,}–{last:,}"
