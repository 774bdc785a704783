"""The rank of each query's answer, by counting the candidates that beat it."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor, count_true, settled
from kgfit.checks import NonFiniteError
from kgfit.knowledge import FactIndex
from kgfit.ranking.blocks import Blocks, overlapped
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

    def calls(with_answers: bool) -> Iterator[tuple[tuple[np.ndarray, int], Any]]:
        for chunk in blocks.chunks():
            columns = chunk.columns(answers).astype(np.int32)
            chosen = np.flatnonzero((columns >= 0) == with_answers)
            vectors = scorer.candidates(chunk.ids) if len(chosen) else None
            for rows, count in blocks.rows(chosen):
                hidden = chunk.hidden(known, anchors[rows], relations[rows])
                if with_answers:
                    hidden[np.arange(len(rows)), columns[rows]] = True
                inputs = scorer.inputs(anchors[rows], relations[rows], vectors)
                result = kernel(inputs, hidden, columns[rows], answer_scores[rows])
                yield (rows[:count], chunk.size), result

    bar, done = keras.utils.Progbar(len(queries), verbose=int(progress), unit_name="query"), 0
    # An answer's score must come from the same product as its rivals', or rounding hides ties.
    # So each query first meets the chunk that holds its answer, and then the others.
    for with_answers in (True, False):
        for (rows, size), (scores, counts) in overlapped(calls(with_answers)):
            answer_scores[rows] = scores[: len(rows)]
            half_places[rows] += counts[: len(rows)]
            done += len(rows) * size
            bar.update(done // len(scored))
        if not np.isfinite(answer_scores).all():
            raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ranked.")
    return 1 + half_places / 2


def _count(scores: Tensor, hidden: Tensor, columns: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    """Each answer's score, and two for every rival above it plus one for every tie."""
    own = ops.take_along_axis(scores, ops.maximum(columns, 0)[:, None], axis=1)
    answer = settled(ops.where(columns[:, None] >= 0, own, given[:, None]))
    # Negated, so that a NaN counts against the answer.
    above, level = count_true(~(hidden | (scores <= answer)), ~(hidden | (scores < answer)))
    return answer[:, 0], above + level
