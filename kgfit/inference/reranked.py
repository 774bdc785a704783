"""One order of all entities for each query: known answers, then the shortlist, then the rest.

Ranks and answers both come from this scorer, so an answer's position is its evaluated rank.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kgfit.data.keys import row_keys
from kgfit.evidence import Adjacency
from kgfit.inference.exclusions import Exclusions
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.scorers import EmbeddingScorer, Scorer
from kgfit.inference.selection import Best, best_answers

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage

# The log-odds of a fact of the graph, above any that the network gives.
_KNOWN = np.float32(30)
_QUERIES_AT_A_TIME = 1024


class Shortlists(NamedTuple):
    """Some queries, each with its reranked answers `(queries, places)`, best first."""

    anchors: np.ndarray
    roles: np.ndarray
    ids: np.ndarray
    scores: np.ndarray
    #: `(queries, 1)`: added to a first-stage score, it gives one below the whole shortlist.
    shifts: np.ndarray


class RerankedScorer(Scorer):
    """The second stage's scores on one graph. It keeps the shortlists, so make one for each call.

    Args:
        base: The embedding, or without one a scorer whose scores are below 1.
    """

    def __init__(self, stage: SecondStage, graph: Adjacency, base: Scorer) -> None:
        super().__init__(base.num_nodes, base.num_relations)
        self.stage, self.graph, self._base = stage, graph, base
        self.cost, self.channels = base.cost, base.channels
        self.is_compiled, self.devices = base.is_compiled, base.devices
        is_embedding = isinstance(base, EmbeddingScorer)
        self.first_stage = EmbeddingStage(base) if is_embedding else None  # type: ignore[arg-type]
        self._scale = np.float32(base.scale if is_embedding else 1)  # type: ignore[attr-defined]
        self._kept: dict[tuple[bytes, bytes], Shortlists] = {}

    def for_queries(self, count: int) -> RerankedScorer:
        return RerankedScorer(self.stage, self.graph, self._base.for_queries(count))

    def check_alike(self, **values: Any) -> None:
        self._base.check_alike(**values)

    def shortlists(self, anchors: np.ndarray, roles: np.ndarray) -> Shortlists:
        """The shortlists of these queries. One that is repeated is reranked once."""
        _, first, rows = np.unique(row_keys(anchors, roles), True, True)
        asked = anchors[first].astype(np.int32), roles[first].astype(np.int32)
        ids, scores = self.stage.shortlist(self.graph, self.first_stage, *asked)
        is_filled, ceiling = ids >= 0, np.ones((len(ids), 1), np.float32)
        if self.first_stage is not None:  # The shortlist holds its best answer that is not known.
            first_scores = self.first_stage.lists(*asked, np.maximum(ids, 0))
            ceiling = first_scores.max(axis=1, keepdims=True)
        floor = scores.min(axis=1, keepdims=True, where=is_filled, initial=0)
        return Shortlists(anchors, roles, ids[rows], scores[rows], (floor - 1 - ceiling)[rows])

    def best(
        self,
        anchors: np.ndarray,
        roles: np.ndarray,
        k: int,
        excluded: Exclusions,
        barred: np.ndarray,
    ) -> Best:
        """`best_answers` where known ones are left out. As a rule the shortlists are enough."""
        best = Best.empty(len(anchors), min(k, self.num_nodes))
        for start in range(0, len(anchors), _QUERIES_AT_A_TIME):
            rows = np.arange(start, min(start + _QUERIES_AT_A_TIME, len(anchors)))
            lists = self.shortlists(anchors[rows], roles[rows])
            ids = np.maximum(lists.ids, 0)
            is_out = excluded.of_lists(lists.anchors, lists.roles, ids) | barred[ids]
            best.merge(rows, ids, np.where(is_out, -np.inf, np.minimum(lists.scores, _KNOWN - 1)))
        if len(short := np.flatnonzero(best.scores[:, -1] == -np.inf)):
            if len(anchors) == 1:
                self._kept[anchors.tobytes(), roles.tobytes()] = lists
            more = best_answers(self, anchors[short], roles[short], k, excluded, barred)
            best.ids[short], best.scores[short] = more
        return best

    def candidates(self, ids: np.ndarray) -> tuple[np.ndarray, Any]:
        return ids, self._base.candidates(ids)

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> tuple[Shortlists, Any]:
        if (key := (anchors.tobytes(), roles.tobytes())) not in self._kept:
            self._kept[key] = self.shortlists(anchors, roles)
        return self._kept[key], self._base.queries(anchors, roles)

    def scores(self, queries: tuple[Shortlists, Any], candidates: tuple[np.ndarray, Any]) -> Any:
        (lists, asked), (ids, vectors) = queries, candidates
        scores = self._scale * self._base.on_host(asked, vectors) + lists.shifts
        rows, entities, values = self._leaders(lists)
        columns = np.searchsorted(ids, entities)
        is_here = ids.take(columns, mode="clip") == entities
        scores[rows[is_here], columns[is_here]] = values[is_here]
        return scores

    def lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        scores = self._scale * self._base.for_triplets(ids.size).lists(anchors, roles, ids)
        for start in range(0, len(ids), _QUERIES_AT_A_TIME):
            part = slice(start, start + _QUERIES_AT_A_TIME)
            lists = self.shortlists(anchors[part], roles[part])
            scores[part] += lists.shifts
            rows, entities, values = self._leaders(lists)
            order = np.argsort(keys := np.append(rows * self.num_nodes + entities, -1))
            wanted = np.arange(len(lists.ids))[:, None] * self.num_nodes + ids[part]
            places = order.take(np.searchsorted(keys, wanted, sorter=order), mode="clip")
            is_leader = keys[places] == wanted
            scores[part][is_leader] = values[places[is_leader]]
        return scores

    def _leaders(self, lists: Shortlists) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, entity and score of each answer that is known or on a shortlist."""
        rows, places = np.nonzero(lists.ids >= 0)
        asking, known = self.graph.answers(lists.anchors, lists.roles)
        values = np.minimum(lists.scores[rows, places], _KNOWN - 1), np.full(len(known), _KNOWN)
        return (
            np.append(rows, asking),
            np.append(lists.ids[rows, places], known),
            np.append(*values),
        )
