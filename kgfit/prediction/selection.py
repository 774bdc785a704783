"""The best answers to each query, from the same blocks of scores as ranking."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kgfit.backend import Tensor
from kgfit.checks import NonFiniteError
from kgfit.ranking.blocks import Block, Blocks, Chunk, overlapped
from kgfit.ranking.scorers import Scorer

_FOLDS = 8

#: Maps a chunk, anchors and relations to the booleans `(queries, width)` of answers left out.
Hiding = Callable[[Chunk, np.ndarray, np.ndarray], np.ndarray]


class Best(NamedTuple):
    """`(queries, k)` each, best first. A score of -inf marks a place that no answer filled."""

    ids: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, queries: int, k: int) -> "Best":
        return cls(np.zeros((queries, k), np.int32), np.full((queries, k), -np.inf, np.float32))

    def merge(self, rows: np.ndarray, ids: np.ndarray, scores: np.ndarray) -> None:
        """Keeps, in each of `rows`, the best of what it holds and of these answers."""
        if not (scores < np.inf).all():
            raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ordered.")
        ids, scores = np.hstack([self.ids[rows], ids]), np.hstack([self.scores[rows], scores])
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self.ids.shape[1]]
        self.ids[rows] = np.take_along_axis(ids, order, axis=1)
        self.scores[rows] = np.take_along_axis(scores, order, axis=1)


def best_answers(
    scorer: Scorer,
    anchors: np.ndarray,
    relations: np.ndarray,
    candidates: np.ndarray,
    k: int,
    hiding: Hiding,
    barred: np.ndarray,
) -> Best:
    """The `k` best of `candidates`, which are sorted and distinct, for each query."""
    best = Best.empty(len(anchors), min(k, len(candidates)))
    if not best.ids.size:
        return best
    blocks = Blocks(scorer, anchors, relations, candidates, barred)
    for rows, chunk, (columns, scores) in reduced(blocks, hiding, scorer.kernel(top, k)):
        best.merge(rows, chunk.ids[columns], scores + np.float32(scorer.offset))
    return best


def reduced(
    blocks: Blocks, hiding: Hiding, kernel: Callable[..., Any]
) -> Iterator[tuple[np.ndarray, Chunk, list[np.ndarray]]]:
    """For each block: its queries' positions, its chunk, and what `kernel` makes of it."""

    def calls() -> Iterator[tuple[tuple[Block, Chunk], Any]]:
        for group in blocks.groups():
            for chunk, vectors in blocks.chunks():
                for block in group:
                    hidden = hiding(chunk, block.anchors, block.relations)
                    yield (
                        (block, chunk),
                        kernel(blocks.scorer.inputs(block.queries, vectors), hidden),
                    )

    for (block, chunk), parts in overlapped(calls()):
        yield block.positions, chunk, [part[block.rows] for part in parts]


def top(scores: Tensor, hidden: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The columns and the values of each row's `k` highest scores that are not hidden."""
    width = scores.shape[1]
    if width < _FOLDS * _FOLDS * k:
        values, columns = ops.top_k(visible(scores, hidden), min(k, width))
        return columns, values
    # `top_k` is slow and a maximum is fast. So fold each row onto itself: its k best scores are
    # in the k best places of the folded row, or in the columns left over.
    size = width // _FOLDS
    folds = [slice(fold * size, (fold + 1) * size) for fold in range(_FOLDS)]
    folded = functools.reduce(ops.maximum, (visible(scores[:, f], hidden[:, f]) for f in folds))
    places = ops.cast(ops.top_k(folded, k)[1], "int32")
    columns = [places + fold.start for fold in folds]
    columns += [ops.full_like(places[:, :1], column) for column in range(_FOLDS * size, width)]
    columns = ops.concatenate(columns, axis=1)
    chosen = (ops.take_along_axis(part, columns, axis=1) for part in (scores, hidden))
    values, best = ops.top_k(visible(*chosen), k)
    return ops.take_along_axis(columns, best, axis=1), values


def visible(scores: Tensor, hidden: Tensor) -> Tensor:
    """The scores, with the hidden ones below all others."""
    return ops.where(hidden, -math.inf, scores)
