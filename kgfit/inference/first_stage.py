"""An embedding as the first stage: what the reranker asks of it."""

import math

import numpy as np

from kgfit.data.directions import opposite
from kgfit.evidence import Adjacency
from kgfit.inference.blocks import Block, Blocks, Chunk
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.selection import Best
from kgfit.scoring.arrays import Tensor, namespace


class EmbeddingStage:
    """The `FirstStage` of any embedding. Its scores are the logits that training saw."""

    def __init__(self, scorer: EmbeddingScorer) -> None:
        self._scorer, self._scale = scorer, np.float32(scorer.scale)

    def top(
        self, anchors: np.ndarray, roles: np.ndarray, k: int, graph: Adjacency
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        def masks(block: Block, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
            known = chunk.mask(len(block.anchors))
            chunk.mark(known, *graph.answers(block.anchors, block.roles))
            return known, chunk.mask(1)

        scorer = self._scorer.for_queries(len(anchors))
        best, totals = Best.empty(len(anchors), k), np.full(len(anchors), -np.inf, np.float32)
        blocks = Blocks(scorer, anchors, roles, np.arange(scorer.num_nodes))
        kernel = scorer.kernel(_top_and_total, k, float(self._scale))
        for block, chunk, (columns, scores, total) in blocks.walk(kernel, masks):
            queries, rows = block.positions, block.rows
            best.merge(queries, chunk.ids[columns[rows]], self._scale * scores[rows])
            totals[queries] = np.logaddexp(totals[queries], total[rows])
        return best.ids, best.scores, totals

    def lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return self._scale * self._scorer.for_triplets(ids.size).lists(anchors, roles, ids)

    def reverse_lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        if not self._scorer.embedding.reciprocal:  # Then a fact has one score from both ends.
            return self.lists(anchors, roles, ids)
        reverse = opposite(roles, self._scorer.num_relations).repeat(ids.shape[1])
        answers = anchors.repeat(ids.shape[1])[:, None]
        return self.lists(ids.ravel(), reverse, answers).reshape(ids.shape)


def _top_and_total(
    scores: Tensor, known: Tensor, filling: Tensor, k: int, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    ops = namespace(scores)
    total = ops.logsumexp(ops.where(filling, -math.inf, scale * scores), axis=1)
    return *ops.top_visible(scores, known, k), total
