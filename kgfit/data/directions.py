"""Facts as seen from either end, as rows of anchor, role and answer.

A role is one end of a relation: `r` for its tails, and `r + num_relations` for its heads.
"""

import numpy as np


def opposite(roles: np.ndarray, num_relations: int) -> np.ndarray:
    """The other end of each role's relation."""
    return (roles + num_relations) % (2 * num_relations)


def turned(facts: np.ndarray, num_relations: int) -> np.ndarray:
    """Rows of anchor, role and answer, as seen from the answer."""
    return np.stack([facts[:, 2], opposite(facts[:, 1], num_relations), facts[:, 0]], axis=1)


def both_ways(facts: np.ndarray, num_relations: int) -> np.ndarray:
    """Facts as seen from their heads, and then from their tails."""
    return np.concatenate([facts, turned(facts, num_relations)])


def forward(facts: np.ndarray, num_relations: int) -> np.ndarray:
    """Rows of anchor, role and answer, as head, relation and tail."""
    return np.where(facts[:, 1:2] < num_relations, facts, turned(facts, num_relations))
