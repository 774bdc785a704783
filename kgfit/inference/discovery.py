"""The most plausible missing facts, over all the queries seen in training.

Raw scores of different queries do not compare. So an answer scores `log(n * p)`, where `p` is its
share of the softmax over its query's answers and `n` is the number of training answers that this
query has: how many of those the model would have expected to be this one. A fact that
answers a query from each of its ends scores the lower of the two.
"""

import itertools
from typing import Any

import numpy as np

from kgfit.data.directions import forward, turned
from kgfit.data.knowledge import FactIndex
from kgfit.inference.blocks import Block, Blocks, Chunk
from kgfit.inference.constraints import Constraints
from kgfit.inference.exclusions import Exclusions
from kgfit.inference.relation_stats import Conflicts, RelationStats
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.selection import finite
from kgfit.scoring.arrays import Tensor, namespace

# Queries that are searched before the rest are checked for whether they can still matter.
_QUERIES_AT_A_TIME = 512
_ANSWERS_AT_A_TIME = 4096


class Search:
    """One pass over the queries, which finds each one's normaliser and its best new answer.

    `best` then scores again only the queries whose best answer can still make the list.

    Args:
        relations: The ids of the relations to search.
        plausible: Whether to apply the constraints and the relations' statistics.
    """

    def __init__(
        self,
        scorer: EmbeddingScorer,
        training: FactIndex,
        constraints: Constraints,
        relations: np.ndarray,
        plausible: bool,
        progress: bool,
    ) -> None:
        self.scorer, self.training, self.scale = scorer, training, scorer.scale
        self._barred = constraints.untrained_entities
        self._nonsense = Exclusions(constraints=constraints if plausible else None)
        self.stats, seen = RelationStats(training, plausible), training.queries
        self._training = Conflicts(self.stats, training)
        asked = np.isin(seen.roles % training.num_relations, relations)
        asked &= ~self.stats.is_single[seen.roles]
        self.anchors, self.roles = seen.anchors[asked], seen.roles[asked]
        totals, peaks = self._survey(progress)
        self.shifts = np.log(seen.counts[asked]) - totals
        self.bounds = peaks + self.shifts
        # By position in the seen, whose -1 stands for a query that is not in it.
        self._shift_of = np.full(len(asked) + 1, np.inf)
        self._shift_of[:-1][asked] = self.shifts

    def best(self, k: int, known: FactIndex) -> tuple[np.ndarray, np.ndarray]:
        """Up to `k` facts that agree with `known` and with each other, and what each scores."""
        is_training = len(known) == len(self.training)
        conflicts, wanted = self._training if is_training else Conflicts(self.stats, known), 4 * k
        while True:
            facts, values = self._highest(wanted, conflicts)
            kept = list(itertools.islice(self.stats.consistent(facts), k))
            if len(kept) == k or len(facts) < wanted:
                return facts[kept], values[kept]
            wanted *= 4

    def _blocks(self, anchors: np.ndarray, roles: np.ndarray) -> Blocks:
        everyone = np.arange(self.scorer.num_nodes)
        return Blocks(self.scorer, anchors, roles, everyone, self._barred)

    def _survey(self, progress: bool) -> tuple[np.ndarray, np.ndarray]:
        def masks(block: Block, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
            taken = chunk.mask(len(block.anchors))
            self._training.mark_answers(taken, chunk, block.anchors, block.roles)
            return self._nonsense.mask(chunk, block.anchors, block.roles), taken

        totals, peaks = np.full((2, len(self.anchors)), -np.inf)
        kernel = self.scorer.kernel(_total_and_peak, self.scale)
        blocks = self._blocks(self.anchors, self.roles)
        for block, _, (total, peak) in blocks.walk(kernel, masks, progress):
            rows = block.positions
            totals[rows] = np.logaddexp(totals[rows], finite(total[block.rows]))
            peaks[rows] = np.maximum(peaks[rows], peak[block.rows])
        return totals, peaks

    def _highest(self, count: int, conflicts: Conflicts) -> tuple[np.ndarray, np.ndarray]:
        """The `count` best answers, as facts. One that both of its ends find is listed twice."""

        def masks(block: Block, chunk: Chunk) -> tuple[np.ndarray]:
            mask = self._nonsense.mask(chunk, block.anchors, block.roles)
            conflicts.mark_answers(mask, chunk, block.anchors, block.roles)
            conflicts.mark_clashes(mask, chunk, block.anchors, block.roles)
            return (mask,)

        kernel, order = self.scorer.kernel(_scaled, self.scale), np.argsort(-self.bounds)
        leaders = _Leaders(count)
        for start in range(0, len(order), _QUERIES_AT_A_TIME):
            queries = order[start : start + _QUERIES_AT_A_TIME]
            if self.bounds[queries[0]] <= leaders.floor:
                break
            blocks = self._blocks(self.anchors[queries], self.roles[queries])
            for block, chunk, (scores,) in blocks.walk(kernel, masks):
                self._offer(leaders, queries[block.positions], chunk.ids, scores[block.rows])
        facts = forward(leaders.answers, self.training.num_relations)
        order = np.lexsort((*facts.T[::-1], -leaders.values))
        return facts[order], leaders.values[order]

    def _offer(
        self, leaders: "_Leaders", queries: np.ndarray, ids: np.ndarray, scores: np.ndarray
    ) -> None:
        """Values a block's answers from their other end too, best first, while any can lead."""
        least = (leaders.floor - self.shifts[queries, None]).astype(np.float32)
        rows, columns = np.divmod(np.flatnonzero(scores > least), len(ids))
        values = scores[rows, columns] + self.shifts[queries[rows]]
        size = max(leaders.count, _ANSWERS_AT_A_TIME)
        while len(hopeful := np.flatnonzero(values > leaders.floor)):
            chosen = hopeful[_largest(values[hopeful], size)]
            asked = queries[rows[chosen]]
            answers = np.stack([self.anchors[asked], self.roles[asked], ids[columns[chosen]]], 1)
            reverse = self._reverse_scores(turned(answers, self.training.num_relations))
            leaders.add(answers, np.minimum(values[chosen], reverse))
            values[chosen] = -np.inf

    def _reverse_scores(self, answers: np.ndarray) -> np.ndarray:
        """The score of rows of anchor, role and answer; infinite where the query was not seen."""
        scores = self.scale * (self.scorer.triplets(answers) - self.scorer.offset)
        return scores + self._shift_of[self.training.queries.positions(*answers.T[:2])]


class _Leaders:
    """The `count` best answers so far. Once there are as many, no other is above the `floor`."""

    def __init__(self, count: int) -> None:
        self.count, self.floor = count, -np.inf
        self.answers, self.values = np.empty((0, 3), np.int32), np.empty(0)

    def add(self, answers: np.ndarray, values: np.ndarray) -> None:
        answers, values = np.vstack([self.answers, answers]), np.append(self.values, values)
        kept = _largest(values, self.count)
        self.answers, self.values = answers[kept], values[kept]
        if len(kept) == self.count:
            self.floor = self.values.min()


def precision(search: Search, k: int, held_out: FactIndex) -> dict[str, Any] | None:
    """How many of the `k` best facts are `held_out`, in a search that knows the training facts."""
    if not len(held_out):
        return None
    facts, _ = search.best(k, search.training)
    if not (count := len(facts)):
        return None
    found = int(held_out.contains(facts).sum())
    return {"k": count, "found": found, "held_out": len(held_out), "precision": found / count}


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]


def _scaled(scores: Tensor, mask: Tensor, scale: float) -> tuple[Tensor]:
    return (namespace(scores).where(mask, -np.inf, scale * scores),)


def _total_and_peak(
    scores: Tensor, nonsense: Tensor, taken: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp over the sensible answers, and the highest of those not taken."""
    ops, (scores,) = namespace(scores), _scaled(scores, nonsense, scale)
    return ops.logsumexp(scores, axis=1), ops.max(ops.where(taken, -np.inf, scores), axis=1)
