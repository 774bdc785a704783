"""What degree alone predicts, and answers ranked by how far they exceed that."""

import functools
from typing import Any

import numpy as np

from kgfit.evidence import Adjacency
from kgfit.inference.scorers import EmbeddingScorer, Scorer


class Degrees:
    """The degree-only baseline: an entity answers a role as often as it has done so far."""

    def __init__(self, graph: Adjacency) -> None:
        if not len(graph.neighbours):
            raise ValueError("Degrees come from the graph's facts, and this model holds none.")
        degrees = np.diff(graph.first_edge[graph.first_group])
        # Between a half and one more answer, so that the whole degree breaks ties.
        self._graph, self._extra = graph, 0.5 + 0.5 * degrees / (degrees + degrees.mean())
        self.log_shares = functools.lru_cache(64)(self._log_shares)

    def _log_shares(self, role: int) -> np.ndarray:
        """`(entities,)`: the logarithm of each one's share of the answers in a role."""
        counts = self._graph.popularity(role)
        return np.log((counts + self._extra) / (counts.sum() + 1)).astype(np.float32)


class LiftScorer(Scorer):
    """Another scorer's logits, less the logarithm of each answer's share by degree."""

    def __init__(self, base: Scorer, degrees: Degrees) -> None:
        super().__init__(base.num_nodes, base.num_relations)
        self._base, self._degrees = base, degrees
        self.cost, self.channels = base.cost, base.channels
        self.is_compiled, self.devices = base.is_compiled, base.devices
        self._scale = np.float32(base.scale if isinstance(base, EmbeddingScorer) else 1)

    def candidates(self, ids: np.ndarray) -> tuple[np.ndarray, Any]:
        return ids, self._base.candidates(ids)

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, Any]:
        return roles, self._base.queries(anchors, roles)

    def scores(self, queries: tuple[np.ndarray, Any], candidates: tuple[np.ndarray, Any]) -> Any:
        (roles, asked), (ids, vectors) = queries, candidates
        distinct, rows = np.unique(roles, return_inverse=True)
        shares = np.stack([self._degrees.log_shares(role)[ids] for role in distinct.tolist()])
        return self._scale * self._base.on_host(asked, vectors) - shares[rows]
