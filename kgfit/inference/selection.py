"""The best answers to each query, from the same blocks of scores as ranking."""

import math
from typing import NamedTuple, Self

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.directions import both_ways, turned
from kgfit.inference.blocks import Blocks
from kgfit.inference.exclusions import Exclusions
from kgfit.inference.scorers import Scorer
from kgfit.scoring.arrays import Tensor, namespace

# A backend compiles once for each of these `k`. Past the last, the host selects.
_COMPILED_K = (10, 128)
# One query is scored against all entities at once up to this many floats of vectors.
_MOST_AT_ONCE = 2**24
# Triplets that are scored at a time when relations are asked for.
_MOST_TRIPLETS = 2**17
_RERANKED_RELATIONS = 8


class Best(NamedTuple):
    """`(queries, k)` each, best first. A score of -inf marks a place that no answer filled."""

    ids: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, queries: int, k: int) -> Self:
        return cls(np.zeros((queries, k), np.int32), np.full((queries, k), -np.inf, np.float32))

    def merge(self, rows: np.ndarray, ids: np.ndarray, scores: np.ndarray) -> None:
        """Keeps, in each of `rows`, the best of what it holds and of these answers."""
        ids, scores = (
            np.hstack([self.ids[rows], ids]),
            np.hstack([self.scores[rows], finite(scores)]),
        )
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self.ids.shape[1]]
        self.ids[rows] = np.take_along_axis(ids, order, axis=1)
        self.scores[rows] = np.take_along_axis(scores, order, axis=1)


def best_answers(
    scorer: Scorer,
    anchors: np.ndarray,
    roles: np.ndarray,
    k: int,
    excluded: Exclusions,
    barred: np.ndarray,
    candidates: np.ndarray | None = None,
) -> Best:
    """The `k` best answers to each query, other than the `barred` entities `(num_nodes,)`.

    Args:
        candidates: Sorted and distinct ids to choose from; all entities by default.
    """
    size, offset = scorer.num_nodes, np.float32(scorer.offset)
    is_small = size * max(scorer.channels, scorer.cost) <= _MOST_AT_ONCE
    if candidates is None:
        candidates = np.arange(size, dtype=np.int32)
        if len(anchors) == 1 and is_small and not scorer.is_compiled:
            # Planning the blocks would take longer than the query.
            mask = excluded.of_one(int(anchors[0]), int(roles[0]), size) | barred
            scores = scorer.scores(scorer.queries(anchors, roles), scorer.candidates(candidates))
            ids, scores = _top(scores, mask[None], k)
            return Best(ids, finite(scores) + offset)
    best = Best.empty(len(anchors), min(k, len(candidates)))
    if not best.ids.size:
        return best
    kept = next((most for most in _COMPILED_K if k <= most), None) if scorer.is_compiled else k
    for block, chunk, parts in Blocks(scorer, anchors, roles, candidates, barred).walk(
        scorer.kernel(_top, kept) if kept else scorer.kernel(_visible),
        lambda block, chunk: (excluded.mask(chunk, block.anchors, block.roles),),
    ):
        columns, scores = parts if kept else _top(parts[0], np.isneginf(parts[0]), k)
        ids, scores = chunk.ids[columns[block.rows, :k]], scores[block.rows, :k]
        best.merge(block.positions, ids, scores + offset)
    return best


def best_relations(
    scorer: Scorer,
    ranker: Scorer,
    heads: np.ndarray,
    tails: np.ndarray,
    k: int,
    excluded: Exclusions,
    barred: np.ndarray,
    candidates: np.ndarray | None = None,
) -> Best:
    """The same for the relations between each head and its tail.

    Args:
        ranker: Reorders the first few of `scorer`'s best, if it is another.
    """
    offered = np.flatnonzero(~barred).astype(np.int32)
    if candidates is not None:
        offered = np.intersect1d(offered, candidates)
    reranked = 0 if ranker is scorer else _RERANKED_RELATIONS
    scorer = scorer.for_triplets(len(heads) * len(offered))
    best = Best.empty(len(heads), min(max(k, reranked), len(offered)))
    step = max(_MOST_TRIPLETS // max(len(offered), 1), 1)
    for start in range(0, len(heads), step):
        rows = np.arange(start, min(start + step, len(heads)))
        grid = np.stack(np.broadcast_arrays(heads[rows, None], offered, tails[rows, None]), axis=-1)
        scores = scorer.triplets(facts := grid.reshape(-1, 3))
        for side in (facts, turned(facts, scorer.num_relations)):
            scores[excluded.of_lists(side[:, 0], side[:, 1], side[:, 2:])[:, 0]] = -np.inf
        best.merge(rows, grid[..., 1], scores.reshape(grid.shape[:2]))
    if reranked and (best.scores > -np.inf).any():
        _rerank_relations(best, ranker, heads, tails, reranked)
    return Best(best.ids[:, :k], best.scores[:, :k])


def _rerank_relations(
    best: Best, ranker: Scorer, heads: np.ndarray, tails: np.ndarray, count: int
) -> None:
    """Scores the first `count` by the mean of their two ends, and moves the rest below them."""
    first, rest = best.scores[:, :count], best.scores[:, count:]
    rows, places = np.nonzero(first > -np.inf)
    facts = np.stack([heads[rows], best.ids[rows, places], tails[rows]], axis=1)
    scores = ranker.for_queries(2 * len(facts)).triplets(both_ways(facts, ranker.num_relations))
    rest -= rest.max(axis=1, keepdims=True, initial=-1e30) + 1
    first[rows, places] = scores.reshape(2, -1).mean(axis=0)
    rest += first.min(axis=1, keepdims=True)
    order = np.argsort(-best.scores, axis=1, kind="stable")
    for part in best:
        part[:] = np.take_along_axis(part, order, axis=1)


def finite(scores: np.ndarray) -> np.ndarray:
    """The scores, unless one is NaN or positive infinity."""
    if not scores.max(initial=0) < np.inf:
        raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ordered.")
    return scores


def _top(scores: Tensor, mask: Tensor, k: int) -> tuple[Tensor, Tensor]:
    return namespace(scores).top_visible(scores, mask, k)


def _visible(scores: Tensor, mask: Tensor) -> tuple[Tensor]:
    return (namespace(scores).where(mask, -math.inf, scores),)
