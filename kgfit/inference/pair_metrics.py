"""How well scores set true pairs apart from all the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# One drawn pair stands for many. A figure that hangs on fewer drawn ones than this is not given.
_LEAST_DRAWN = 10


class Scored(NamedTuple):
    """Scores of some pairs, each of which stands for `weight` pairs."""

    scores: np.ndarray
    weight: float = 1.0


def pair_metrics(true: Scored, others: Scored, ks: Sequence[int]) -> dict[str, float | None]:
    """`auroc`, `average_precision` and `recall_at_k`. Pairs with one score count as one block.

    >>> true, others = Scored(np.array([3, 1])), Scored(np.array([2, 1, 0, 0]))
    >>> pair_metrics(true, others, [1])
    {'auroc': 0.8125, 'average_precision': 0.75, 'recall_at_1': 0.5}
    """
    levels, counts = np.unique(true.scores, return_counts=True)
    ordered, shares = np.sort(others.scores), counts / counts.sum()
    below, not_above = (np.searchsorted(ordered, levels, side) for side in ("left", "right"))
    # At each score of a true pair: the true pairs, and all pairs, with that score or a higher one.
    found = true.weight * np.cumsum(counts[::-1])[::-1]
    reached = found + others.weight * (len(ordered) - below)
    tied = true.weight * counts + others.weight * (not_above - below)
    least = _LEAST_DRAWN * others.weight if others.weight > 1 else 0
    metrics = {
        "auroc": float(shares @ (below + not_above) / (2 * len(ordered))),
        "average_precision": float(shares @ (found / reached)) if found[0] >= least else None,
    }
    for k in ks:
        # A block that the k-th place cuts counts by the share of it that lies within.
        within = np.clip((k - (reached - tied)) / tied, 0, 1)
        metrics[f"recall_at_{k}"] = float(shares @ within) if k >= least else None
    return metrics
