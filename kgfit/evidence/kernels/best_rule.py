"""Scoring by the surest rule alone."""

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import kernel
from kgfit.evidence.kernels.walks import Walk, follow, start


@kernel
def best_rules(
    graph: Adjacency,
    first_rule: np.ndarray,
    paths: np.ndarray,
    weights: np.ndarray,
    anchor: int,
    role: int,
    walk: Walk,
    best: np.ndarray,
    entities: np.ndarray,
    confidences: np.ndarray,
) -> int:
    """Lists the entities that a rule reaches, with the best confidence, and counts them."""
    count = 0
    start(walk, anchor)
    for rule in range(first_rule[role], first_rule[role + 1]):
        depth = follow(graph, walk, paths, rule, rule > first_rule[role])
        for place in range(walk.sizes[depth] if weights[rule, 0] > 0 else 0):
            entity = walk.entities[depth, place]
            if best[entity] == 0:
                entities[count] = entity
                count += 1
            best[entity] = max(best[entity], weights[rule, 0])
    for place in range(count):
        confidences[place] = best[entities[place]]
        best[entities[place]] = 0
    return count
