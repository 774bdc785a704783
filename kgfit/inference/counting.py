"""The rank of each query's answer, by counting the candidates that beat it."""

import functools

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.knowledge import FactIndex
from kgfit.inference.blocks import Block, Blocks, Chunk, filled
from kgfit.inference.exclusions import Exclusions
from kgfit.inference.scorers import Scorer
from kgfit.scoring.arrays import Tensor, namespace


def rank_answers(
    scorer: Scorer,
    queries: np.ndarray,
    known: FactIndex | None = None,
    candidates: np.ndarray | None = None,
    progress: bool = False,
) -> np.ndarray:
    """Ranks from 1, with ties at their mean rank.

    Args:
        queries: `(n, 3)`: anchor, role and answer.
        known: Facts whose answers are not counted as rivals.
        candidates: The rivals' ids; all entities by default.
        progress: Whether to show a progress bar.
    """
    anchors, roles, answers = np.ascontiguousarray(queries.T)
    scored, barred = np.arange(scorer.num_nodes), None
    if candidates is not None:
        scored, barred = np.union1d(candidates, answers), ~np.isin(scored, candidates)
    blocks, kernel = Blocks(scorer, anchors, roles, scored, barred), scorer.kernel(_count)
    answer_scores, half_places = np.zeros(len(queries), np.float32), np.zeros(len(queries))

    def arguments(excluded: Exclusions, block: Block, chunk: Chunk) -> tuple[np.ndarray, ...]:
        cells = block.rows, chunk.columns(answers[block.positions]), answer_scores[block.positions]
        mask = excluded.mask(chunk, block.anchors, block.roles)
        return mask, *(filled(values, blocks.capacity) for values in cells)

    if blocks.width < len(scored):
        # An answer's score must come from the same product as its rivals', or rounding hides
        # ties. So a block first meets its own answers, as chunks like any other.
        for block, chunk, (scores, _) in blocks.walk(
            kernel,
            functools.partial(arguments, Exclusions()),
            own_candidates=lambda block: np.unique(answers[block.positions]),
        ):
            is_own = chunk.columns(answers[block.positions]) >= 0
            answer_scores[block.positions[is_own]] = scores[: len(is_own)][is_own]
    filtered = functools.partial(arguments, Exclusions(known))
    for block, _, (scores, counts) in blocks.walk(kernel, filtered, progress):
        if not np.isfinite(scores).all():
            raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ranked.")
        half_places[block.positions] += counts[: len(block.positions)]
    return 1 + half_places / 2


def _count(
    scores: Tensor, mask: Tensor, rows: Tensor, columns: Tensor, given: Tensor
) -> tuple[Tensor, Tensor]:
    """Each answer's score, and two for every rival above it plus one for every tie."""
    ops = namespace(scores)
    width, scores = scores.shape[1], ops.optimization_barrier(scores)
    own = ops.take_rows(ops.reshape(scores, (-1,)), rows * width + ops.maximum(columns, 0))
    answer = ops.optimization_barrier(ops.where(columns >= 0, own, given))[:, None]
    scores = ops.take_rows(scores, rows)
    mask = ops.take_rows(mask, rows) | (ops.arange(width, dtype="int32") == columns[:, None])
    # Negated, so that a NaN counts against the answer.
    above, level = ops.count_true(~(mask | (scores <= answer)), ~(mask | (scores < answer)))
    return answer[:, 0], above + level
