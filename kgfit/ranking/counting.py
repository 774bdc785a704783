"""The rank of each query's answer, by counting the candidates that beat it."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor, count_true, settled
from kgfit.checks import NonFiniteError
from kgfit.knowledge import FactIndex
from kgfit.ranking.blocks import Block, Blocks, Chunk, overlapped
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
    blocks, kernel = Blocks(scorer, len(queries), scored, barred), scorer.kernel(_count)
    answer_scores, half_places = np.zeros(len(queries), np.float32), np.zeros(len(queries))

    def call(block: Block, chunk: Chunk, vectors: Any, known: FactIndex | None) -> tuple[Any, Any]:
        hidden, own = chunk.hidden(known, block.anchors, block.relations), answers[block.rows]
        chunk.hide(hidden, np.arange(len(own)), own)
        inputs, columns = scorer.inputs(block.queries, vectors), chunk.columns(own).astype(np.int32)
        return (block.real, chunk.size), kernel(inputs, hidden, columns, answer_scores[block.rows])

    bar, done = keras.utils.Progbar(len(queries), verbose=int(progress), unit_name="query"), 0
    for group in blocks.groups(anchors, relations, np.lexsort((relations, anchors))):
        if blocks.width < len(scored):
            # An answer's score must come from the same product as its rivals', or rounding hides
            # ties. So a block first meets a chunk of its own answers.
            for (rows, _), (scores, _) in overlapped(
                call(block, *chunk, None)
                for block in group
                for chunk in blocks.chunks(np.unique(answers[block.real]))
            ):
                answer_scores[rows] = scores[: len(rows)]
        for (rows, size), (scores, counts) in overlapped(
            call(block, *chunk, known) for chunk in blocks.chunks() for block in group
        ):
            if not np.isfinite(scores).all():
                raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ranked.")
            half_places[rows] += counts[: len(rows)]
            done += len(rows) * size
            bar.update(done // len(scored))
    return 1 + half_places / 2


def _count(scores: Tensor, hidden: Tensor, columns: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    """Each answer's score, and two for every rival above it plus one for every tie."""
    own = ops.take_along_axis(scores, ops.maximum(columns, 0)[:, None], axis=1)
    answer = settled(ops.where(columns[:, None] >= 0, own, given[:, None]))
    # Negated, so that a NaN counts against the answer.
    above, level = count_true(~(hidden | (scores <= answer)), ~(hidden | (scores < answer)))
    return answer[:, 0], above + level
