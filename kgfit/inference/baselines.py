"""Rules that need no training. A model that does not beat them has learned nothing of use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from kgfit.data.directions import both_ways
from kgfit.data.knowledge import FactIndex
from kgfit.evidence import Adjacency
from kgfit.inference.scorers import Scorer

if TYPE_CHECKING:
    from kgfit.evidence import Rules

# How often one relation mirrors another is estimated from about this many facts.
_MOST_COMPARED = 1_000_000


class Popularity(Scorer):
    """Prefers the entities that most often answer the relation, whoever is asked about.

    Its scores are below one, so the other baselines use them to break ties.
    """

    def __init__(self, training: FactIndex) -> None:
        super().__init__(training.num_nodes, training.num_relations)
        facts = training.facts
        links = both_ways(facts, self.num_relations).T
        counts = _counts(links[2], links[1], (self.num_nodes, 2 * self.num_relations))
        self._popularity = counts / np.float32(2 ** int(counts.max()).bit_length())
        self.prepare(facts, *links)

    def prepare(
        self, facts: np.ndarray, anchors: np.ndarray, relations: np.ndarray, answers: np.ndarray
    ) -> None:
        """Builds what a subclass needs from the facts, and the same read in both directions."""

    def candidates(self, ids: np.ndarray) -> Any:
        return _as_columns(self._popularity, ids)

    def scores(self, queries: Any, candidates: Any) -> np.ndarray:
        return candidates[queries[1]].toarray().astype(np.float32, copy=False)


class ReverseLookup(Popularity):
    """Answers `(a, r, ?)` with each `b` of a fact `(b, s, a)`, by how often `r` mirrors `s`."""

    def prepare(
        self, facts: np.ndarray, anchors: np.ndarray, relations: np.ndarray, answers: np.ndarray
    ) -> None:
        # One entry a fact, not a sum: two entities may be linked by several relations.
        order = np.argsort(anchors, kind="stable")
        starts = np.append(0, np.bincount(anchors, minlength=self.num_nodes).cumsum())
        shape = self.num_nodes, self.num_nodes
        self._links = sparse.csr_array((relations[order], answers[order], starts), shape=shape)
        mirrors = self._mirrors(facts)
        self._confidence = sparse.block_diag([mirrors, mirrors], format="csr")

    def candidates(self, ids: np.ndarray) -> Any:
        return super().candidates(ids), _as_columns(self._links, ids)

    def scores(self, queries: Any, candidates: Any) -> np.ndarray:
        anchors, relations = queries
        scores = super().scores(queries, candidates[0])
        links = candidates[1][anchors].tocoo()
        if links.nnz:
            confidence = self._confidence[relations[links.row], links.data].astype(np.float32)
            np.maximum.at(scores, links.coords, confidence + (confidence > 0))
        return scores

    def _mirrors(self, facts: np.ndarray) -> Any:
        """At `[r, s]`, the share of the facts `(b, s, a)` that come with `(a, r, b)`."""
        # Sampled by the sum of the ends, so that a fact and its reverse stay together.
        ends = facts[:, 0].astype(np.int64) + facts[:, 2]
        chosen = (ends % (1 + len(facts) // _MOST_COMPARED) == 0) & (facts[:, 0] != facts[:, 2])
        head, relation, tail = facts[chosen].astype(np.int64).T
        keys = np.stack([head * self.num_nodes + tail, tail * self.num_nodes + head])
        pairs = np.unique(keys, return_inverse=True)[1]
        forward, backward = (_counts(p, relation, (keys.size, self.num_relations)) for p in pairs)
        return sparse.csr_array(forward.T @ backward / np.maximum(backward.sum(axis=0), 1))


class CommonNeighbours(Popularity):
    """Of the entities seen to answer the relation, prefers those that share most neighbours."""

    def prepare(
        self, facts: np.ndarray, anchors: np.ndarray, relations: np.ndarray, answers: np.ndarray
    ) -> None:
        self._neighbours = _counts(anchors, answers, (self.num_nodes, self.num_nodes))
        self._neighbours.data[:] = 1

    def candidates(self, ids: np.ndarray) -> Any:
        return super().candidates(ids), _as_columns(self._neighbours, ids), ids

    def scores(self, queries: Any, candidates: Any) -> np.ndarray:
        anchors, _ = queries
        popularity, neighbours, ids = candidates
        scores = super().scores(queries, popularity)
        # Each anchor once: a hub has many neighbours, and is asked about often.
        distinct, rows = np.unique(anchors, return_inverse=True)
        shared = (self._neighbours[distinct] @ neighbours).toarray()
        shared[distinct[:, None] == ids] = 0
        scores += shared[rows] * (scores > 0)
        return scores


class BestRule(Popularity):
    """Answers by the surest of a second stage's rules that leads to each entity."""

    def __init__(self, training: FactIndex, rules: Rules, graph: Adjacency) -> None:
        super().__init__(training)
        self._rules, self._graph = rules, graph

    def candidates(self, ids: np.ndarray) -> Any:
        return super().candidates(ids), ids

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> Any:
        rows, entities, confidences = self._rules.best(self._graph, anchors, roles)
        shape = len(anchors), self.num_nodes
        return (anchors, roles), sparse.csc_array((confidences, (rows, entities)), shape)

    def scores(self, queries: Any, candidates: Any) -> np.ndarray:
        # Popularity only breaks ties, and orders what no rule reaches.
        scores = 1e-5 * super().scores(queries[0], candidates[0])
        reached = queries[1][:, candidates[1]].tocoo()
        scores[reached.coords] += reached.data
        return scores


BASELINES: dict[str, type[Popularity]] = {
    "popularity": Popularity,
    "reverse lookup": ReverseLookup,
    "common neighbours": CommonNeighbours,
}


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _as_columns(matrix: Any, rows: np.ndarray) -> Any:
    """Those rows, transposed. Slicing columns instead would walk over the whole matrix."""
    return matrix[rows].T.tocsr()
