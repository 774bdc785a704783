"""Hiding a share of the facts, so that evidence for them cannot come from themselves."""

from dataclasses import dataclass

import numpy as np

from kgfit.data.keys import first_equal, row_keys
from kgfit.evidence.adjacency import Adjacency

NUM_FOLDS = 10


@dataclass(frozen=True)
class Fold:
    """A graph to read evidence from, and the facts that it lacks."""

    visible: Adjacency
    hidden: Adjacency


class Folds:
    """Deals facts at random into ten folds, one fact at a time, so a mirror may stay in sight.

    >>> facts = np.array([[node, 0, node + 1] for node in range(20)])
    >>> fold = Folds(facts, 21, 1, np.random.default_rng(0)).fold(3)
    >>> len(fold.visible.neighbours) // 2, len(fold.hidden.neighbours) // 2
    (18, 2)
    """

    def __init__(
        self, facts: np.ndarray, num_nodes: int, num_relations: int, random: np.random.Generator
    ) -> None:
        self.facts = facts[first_equal(row_keys(*facts.T)) == np.arange(len(facts))]
        self.num_nodes, self.num_relations = num_nodes, num_relations
        self.fold_of_fact = (random.permutation(len(self.facts)) % NUM_FOLDS).astype(np.int8)

    def fold(self, index: int) -> Fold:
        is_hidden = self.fold_of_fact == index
        return Fold(self.graph_of(self.facts[~is_hidden]), self.graph_of(self.facts[is_hidden]))

    def graph_of(self, facts: np.ndarray) -> Adjacency:
        return Adjacency.of(facts, self.num_nodes, self.num_relations)


def sample_queries(
    hidden: Adjacency, quotas: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The anchors and roles of at most `quotas[role]` queries that have a hidden answer."""
    anchors, roles, _ = hidden.groups()
    rows = sample_rows(roles, quotas, random)
    return anchors[rows], roles[rows]


def sample_rows(kinds: np.ndarray, quotas: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The positions of at most `quotas[kind]` items of each kind, sorted by kind."""
    order = np.argsort(row_keys(kinds, random.permutation(len(kinds))))
    counts = np.bincount(kinds, minlength=len(quotas))
    places = np.arange(len(kinds)) - np.repeat(np.cumsum(counts) - counts, counts)
    return order[places < np.repeat(quotas, counts)]


def share_out(total: int, weights: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Quotas in proportion to `weights` that use up `total`, with none above what is available."""
    weights = np.where(available > 0, weights, 0).astype(float)
    low, high = 0.0, total / max(weights[weights > 0].min(initial=np.inf), 1e-9)
    for _ in range(50):
        scale = (low + high) / 2
        enough = np.minimum(scale * weights, available).sum() >= total
        low, high = (low, scale) if enough else (scale, high)
    return np.minimum(np.ceil(high * weights), available).astype(np.int64)
