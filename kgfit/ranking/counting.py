"""The rank of each query's answer, by counting the candidates that beat it."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor, count_true, settled, take_rows
from kgfit.checks import NonFiniteError
from kgfit.data.knowledge import FactIndex
from kgfit.ranking.blocks import Block, Blocks, Chunk, filled, overlapped
from kgfit.ranking.scorers import Scorer


def rank_answers(
    scorer: Scorer,
    queries: np.ndarray,
    known: FactIndex | None = None,
    candidates: np.ndarray | None = None,
    progress: bool = False,
) -> np.ndarray:
    """Ranks from 1, with ties at their mean rank.

    Args:
        queries: `(n, 3)`: anchor, relation or its inverse, and answer.
        known: Facts whose answers are not counted as rivals.
        candidates: The rivals' ids; all entities by default.
        progress: Whether to show a progress bar.
    """
    anchors, relations, answers = np.ascontiguousarray(queries.T)
    scored, barred = np.arange(scorer.num_nodes), None
    if candidates is not None:
        scored, barred = np.union1d(candidates, answers), ~np.isin(scored, candidates)
    blocks, kernel = Blocks(scorer, anchors, relations, scored, barred), scorer.kernel(_count)
    answer_scores, half_places = np.zeros(len(queries), np.float32), np.zeros(len(queries))

    def call(block: Block, chunk: Chunk, vectors: Any, known: FactIndex | None) -> tuple[Any, Any]:
        positions, columns = block.positions, chunk.columns(answers[block.positions])
        cells = (
            filled(v, blocks.capacity) for v in (block.rows, columns, answer_scores[positions])
        )
        hidden = chunk.hidden(known, block.anchors, block.relations)
        result = kernel(scorer.inputs(block.queries, vectors), hidden, *cells)
        return (positions, columns >= 0, chunk.size), result

    bar, done = keras.utils.Progbar(len(queries), verbose=int(progress), unit_name="query"), 0
    for group in blocks.groups():
        if blocks.width < len(scored):
            # An answer's score must come from the same product as its rivals', or rounding hides
            # ties. So a block first meets its own answers, as chunks like any other.
            for (positions, is_own, _), (scores, _) in overlapped(
                call(block, *chunk, None)
                for block in group
                for chunk in blocks.chunks(np.unique(answers[block.positions]))
            ):
                answer_scores[positions[is_own]] = scores[: len(positions)][is_own]
        for (positions, _, size), (scores, counts) in overlapped(
            call(block, *chunk, known) for chunk in blocks.chunks() for block in group
        ):
            if not np.isfinite(scores).all():
                raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ranked.")
            half_places[positions] += counts[: len(positions)]
            done += len(positions) * size
            bar.update(done // len(scored))
    return 1 + half_places / 2


def _count(
    scores: Tensor, hidden: Tensor, rows: Tensor, columns: Tensor, given: Tensor
) -> tuple[Tensor, Tensor]:
    """Each answer's score, and two for every rival above it plus one for every tie."""
    width, scores = scores.shape[1], settled(scores)
    own = take_rows(ops.reshape(scores, (-1,)), rows * width + ops.maximum(columns, 0))
    answer = settled(ops.where(columns >= 0, own, given))[:, None]
    scores = take_rows(scores, rows)
    hidden = take_rows(hidden, rows) | (ops.arange(width, dtype="int32") == columns[:, None])
    # Negated, so that a NaN counts against the answer.
    above, level = count_true(~(hidden | (scores <= answer)), ~(hidden | (scores < answer)))
    return answer[:, 0], above + level
