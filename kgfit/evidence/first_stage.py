"""What the second stage asks of an embedding model."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.arrays import checked_ids

EMBEDDING_FEATURES = (
    "log_chance",
    "score_gap",
    "log_rank",
    "score",
    "reverse_score",
    "reverse_score_gap",
)
_LEAST_LOG_CHANCE = -25  # Beyond this, a candidate is no less likely.


class FirstStage(Protocol):
    """Scores of an embedding model, on int32 ids. It is only called from the caller's thread."""

    def top(
        self, anchors: np.ndarray, roles: np.ndarray, k: int, graph: Adjacency
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best answers that are not facts of `graph`, best first.

        Returns:
            Their ids `(queries, k)`; their scores, with -inf where there are fewer than `k`; and
            the log-sum-exp of each query's scores over all entities. `k` is at most their number.
        """
        ...

    def lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The scores of `ids`, of shape `(queries, k)`, as answers."""
        ...

    def reverse_lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The scores of the same facts, with `ids` as the anchors of the opposite roles."""
        ...


@dataclass(frozen=True)
class Proposals:
    """An embedding's best answers to some queries, against which it judges other candidates."""

    first_stage: FirstStage
    anchors: np.ndarray
    roles: np.ndarray
    ids: np.ndarray  # (queries, k) With -1 where there are fewer.
    scores: np.ndarray  # (queries, k)
    log_normalisers: np.ndarray  # (queries,)

    @classmethod
    def of(
        cls,
        first_stage: FirstStage,
        graph: Adjacency,
        anchors: np.ndarray,
        roles: np.ndarray,
        k: int,
    ) -> Proposals:
        ids, scores, log_normalisers = first_stage.top(anchors, roles, k, graph)
        ids = checked_ids("proposals", np.where(scores > -np.inf, ids, -1), graph.num_nodes, -1)
        return cls(first_stage, anchors, roles, ids, scores, log_normalisers)

    def features(self, ids: np.ndarray) -> np.ndarray:
        """The `EMBEDDING_FEATURES` of lists that start with a shortlist of `k` places."""
        length = self.ids.shape[1]
        filled = np.where(ids >= 0, ids, np.maximum(ids[:, :1], 0))
        scores = self.first_stage.lists(self.anchors, self.roles, filled)
        reverse = self.first_stage.reverse_lists(self.anchors, self.roles, filled)
        shortlist = np.where(ids[:, :length] >= 0, scores[:, :length], -np.inf)
        ranks = [
            np.searchsorted(rivals, own)
            for rivals, own in zip(np.sort(-shortlist), -scores, strict=True)
        ]
        return np.dstack(
            [
                np.maximum(scores - self.log_normalisers[:, None], _LEAST_LOG_CHANCE),
                np.maximum(scores - scores[:, :1], _LEAST_LOG_CHANCE),
                np.log1p(np.array(ranks, np.float32)),
                scores,
                reverse,
                reverse - reverse[:, :length].max(axis=1, keepdims=True),
            ]
        )
