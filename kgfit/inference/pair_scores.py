"""Scores for the pairs of one relation that compare across queries."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np

from kgfit.evidence import Adjacency
from kgfit.inference.degrees import Degrees
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.selection import finite

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage

#: From anchors, roles and each query's candidates `(queries, k)` to their scores.
OneEnd = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class PairScorer:
    """Adds a pair's score as an answer to its head, and as an answer to its tail.

    A model tells which answer a query lacks, but not whether it lacks one. A query with many known
    answers lacks more, so their number counts too. These formulas, and taking both ends, gave the
    best average precision on validation facts.
    """

    def __init__(self, relation: int, graph: Adjacency, one_end: OneEnd) -> None:
        self._roles, self._one_end = (relation, relation + graph.num_relations), one_end

    @classmethod
    def by_degree(cls, relation: int, graph: Adjacency) -> Self:
        degrees = Degrees(graph)
        return cls(relation, graph, lambda _, roles, ids: degrees.log_shares(int(roles[0]))[ids])

    @classmethod
    def by_embedding(cls, relation: int, graph: Adjacency, embedding: EmbeddingScorer) -> Self:
        first_stage = EmbeddingStage(embedding)

        def one_end(anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
            *_, totals = first_stage.top(anchors, roles, 1, graph)
            chances = first_stage.lists(anchors, roles, ids) - totals[:, None]
            return chances + _log_answers(graph, anchors, roles)

        return cls(relation, graph, one_end)

    @classmethod
    def by_stage(
        cls,
        relation: int,
        graph: Adjacency,
        stage: SecondStage,
        embedding: EmbeddingScorer | None,
    ) -> Self:
        if embedding and stage.verdict.stands_aside:
            return cls.by_embedding(relation, graph, embedding)
        first_stage = EmbeddingStage(embedding) if embedding else None

        def one_end(anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
            odds = stage.scores(graph, first_stage, anchors, roles, ids)
            return -np.logaddexp(0, -odds) + _log_answers(graph, anchors, roles) / 2

        return cls(relation, graph, one_end)

    def grid(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """`(heads, tails)`"""
        shape = len(heads), len(tails)
        forth = self._from(0, heads, np.broadcast_to(tails, shape))
        return forth + self._from(1, tails, np.broadcast_to(heads, shape[::-1])).T

    def facts(self, facts: np.ndarray) -> np.ndarray:
        """`(facts,)`"""
        forth = self._from(0, facts[:, 0], facts[:, 2:])
        return (forth + self._from(1, facts[:, 2], facts[:, :1]))[:, 0]

    def _from(self, end: int, anchors: np.ndarray, ids: np.ndarray) -> np.ndarray:
        roles = np.full(len(anchors), self._roles[end], np.int32)
        return finite(self._one_end(anchors.astype(np.int32), roles, ids))


def _log_answers(graph: Adjacency, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
    return np.log(graph.edge_ranges(anchors, roles)[1][:, None] + 0.5)
