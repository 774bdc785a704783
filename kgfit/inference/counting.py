"""The rank of each query's answer, by counting the candidates that beat it."""

import functools

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.knowledge import FactIndex
from kgfit.inference.blocks import GROUP, Block, Blocks, Chunk, filled
from kgfit.inference.scorers import Scorer
from kgfit.scoring.arrays import Tensor, namespace

# A compiled kernel has room for so many known answers, and is compiled again for more.
_SCORES_A_CELL, _FEWEST_CELLS = 128, 2**14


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
    scorer = scorer.for_ranks()
    blocks = Blocks(scorer, anchors, roles, scored, barred, scorer.ranking_room)
    kernel = scorer.kernel(_count)
    answer_scores, half_places = np.zeros(len(queries), np.float32), np.zeros(len(queries))

    def arguments(hidden: _KnownCells, block: Block, chunk: Chunk) -> tuple[np.ndarray, ...]:
        own = block.rows, chunk.columns(answers[block.positions]), answer_scores[block.positions]
        own_cells = (filled(values, blocks.capacity) for values in own)
        return hidden.of(block, chunk), chunk.barred, *own_cells

    if blocks.width < len(scored):
        # An answer's score must come from the same product as its rivals', or rounding hides
        # ties. So a block first meets its own answers, as chunks like any other.
        for block, chunk, (scores, _) in blocks.walk(
            kernel,
            functools.partial(arguments, _KnownCells(None, scorer.is_compiled)),
            own_candidates=lambda block: np.unique(answers[block.positions]),
        ):
            is_own = chunk.columns(answers[block.positions]) >= 0
            answer_scores[block.positions[is_own]] = scores[: len(is_own)][is_own]
    filtered = functools.partial(arguments, _KnownCells(known, scorer.is_compiled))
    for block, _, (scores, counts) in blocks.walk(kernel, filtered, progress):
        if not np.isfinite(scores).all():
            raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ranked.")
        half_places[block.positions] += counts[: len(block.positions)]
    return 1 + half_places / 2


class _KnownCells:
    """Where known answers stand among the scores. A list is far smaller than a mask of them all.

    Args:
        pads: Whether the lists must come in few lengths.
    """

    def __init__(self, known: FactIndex | None, pads: bool) -> None:
        self._known, self._pads = known, pads
        #: For the blocks under way, by their first query: rows and answers, sorted by the answer.
        self._recent: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def of(self, block: Block, chunk: Chunk) -> np.ndarray:
        """The rows above the columns `(2, n)`. The padding is -1."""
        rows, ids = self._answers(block)
        here = slice(*ids.searchsorted((chunk.first, chunk.last + 1)))
        columns = chunk.columns(ids[here])
        found = np.stack([rows[here], columns])[:, columns >= 0]
        length = count = found.shape[1]
        if self._pads:
            scores = len(block.anchors) * len(chunk.ids)
            length = min(max(scores // _SCORES_A_CELL, _FEWEST_CELLS), scores)
            while length < count:
                length = min(8 * length, scores)
        cells = np.full((2, length), -1, np.int32)
        cells[:, :count] = found
        return cells

    def _answers(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The index is searched once a block, and not again for every chunk."""
        if self._known is None:
            return np.empty(0, int), np.empty(0, int)
        if (key := int(block.positions[0])) not in self._recent:
            if len(self._recent) == GROUP:
                self._recent.clear()
            # The rows past the last query's only fill the block.
            asked = slice(block.rows[-1] + 1)
            rows, ids = self._known.answers(block.anchors[asked], block.roles[asked])
            order = np.argsort(ids)
            self._recent[key] = rows[order], ids[order]
        return self._recent[key]


def _count(
    scores: Tensor, known: Tensor, barred: Tensor, rows: Tensor, columns: Tensor, given: Tensor
) -> tuple[Tensor, Tensor]:
    """Each answer's score, and two for every rival above it plus one for every tie."""
    ops, width = namespace(scores), scores.shape[1]
    is_here, columns = columns >= 0, ops.maximum(columns, 0)
    scores = ops.optimization_barrier(scores)
    answer = ops.where(is_here, ops.take_cells(scores, rows, columns), given)
    # Once the answers are read, the scores can be overwritten in place.
    scores, answer = ops.optimization_barrier((scores, answer))
    scores = ops.hide(scores, known, barred)
    ties_itself = is_here & (ops.take_cells(scores, rows, columns) == answer)
    # By subtraction, so that a NaN counts against the answer.
    rivals = 2 * width - ops.count_below(scores, rows, answer)
    return answer, rivals - ops.cast(ties_itself, "int32")
