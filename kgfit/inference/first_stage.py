"""An embedding as the first stage: what the reranker asks of it."""

import math
from collections.abc import Callable

import numpy as np

from kgfit.data.directions import opposite
from kgfit.evidence import Adjacency
from kgfit.evidence.threads import in_threads, slices
from kgfit.inference.blocks import Block, Blocks, Chunk
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.selection import Best, finite
from kgfit.scoring.arrays import Tensor, namespace

_FOLDS = 8
_LISTED_BY_A_TASK = 8192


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
        kernel = scorer.kernel(_visible_and_total, float(self._scale))
        for block, chunk, (scores, total) in blocks.walk(kernel, masks):
            queries, rows = block.positions, block.rows
            totals[queries] = np.logaddexp(totals[queries], finite(total[rows]))
            floors = np.full(len(scores), np.inf, np.float32)
            floors[rows] = best.scores[queries, -1]
            columns, scores = _contenders(scores, floors, k)
            best.merge(queries, chunk.ids[columns[rows]], scores[rows])
        return best.ids, self._scale * best.scores, totals

    def lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        scorer = self._scorer.for_triplets(ids.size)
        return self._by_parts(scorer, lambda at: scorer.lists(anchors[at], roles[at], ids[at]), ids)

    def reverse_lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        if not self._scorer.embedding.reciprocal:  # Then a fact has one score from both ends.
            return self.lists(anchors, roles, ids)
        scorer = self._scorer.for_triplets(ids.size)
        reverse = opposite(roles, scorer.num_relations)

        def turned(at: slice) -> np.ndarray:
            asked, answers = (values[at].repeat(ids.shape[1]) for values in (reverse, anchors))
            return scorer.lists(ids[at].ravel(), asked, answers[:, None]).reshape(ids[at].shape)

        return self._by_parts(scorer, turned, ids)

    def _by_parts(
        self, scorer: EmbeddingScorer, scores: Callable[[slice], np.ndarray], ids: np.ndarray
    ) -> np.ndarray:
        """The logits of all rows of `ids`. A backend uses all cores by itself; NumPy does not."""
        if scorer.is_compiled or ids.size <= _LISTED_BY_A_TASK:
            return self._scale * scores(slice(None))
        tasks = slices(len(ids), max(_LISTED_BY_A_TASK // ids.shape[1], 1))
        return self._scale * np.vstack(in_threads(scores, tasks))


def _visible_and_total(
    scores: Tensor, known: Tensor, filling: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    ops = namespace(scores)
    # Left to fuse these steps, XLA takes three times as long over them.
    scores = ops.optimization_barrier(scores)
    logits = ops.optimization_barrier(ops.where(filling, -math.inf, scale * scores))
    peaks = ops.optimization_barrier(ops.max(logits, axis=1, keepdims=True))
    total = ops.log(ops.sum(ops.exp(logits - peaks), axis=1)) + peaks[:, 0]
    return ops.where(known, -math.inf, scores), total


def _contenders(scores: np.ndarray, floors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and scores, filled up with -inf, that may be among a row's best `k`.

    Few scores reach the `k`th best so far, and finding those is far quicker than any top-k.
    """
    height, width = scores.shape
    if (floors == -np.inf).any() and width > k:
        # The maxima of some groups of columns are so many distinct scores, so they give a floor.
        folds = min(max(width // (2 * k), 1), _FOLDS)
        maxima = scores[:, : width - width % folds].reshape(height, folds, -1).max(axis=1)
        floors = np.maximum(floors, np.partition(maxima, -k, axis=1)[:, -k])
    floors = np.maximum(floors, np.finfo(np.float32).min)
    rows, columns = np.divmod(np.flatnonzero(scores >= floors[:, None]), width)
    places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(height))[rows]
    found = Best.empty(height, places.max(initial=0) + 1)
    found.ids[rows, places], found.scores[rows, places] = columns, scores[rows, columns]
    return found
