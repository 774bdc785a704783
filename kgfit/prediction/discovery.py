"""The most plausible missing facts, over all the queries seen in training.

Raw scores of different queries do not compare. So an answer is worth `log(n * p)`, where `p` is its
share of the softmax over its query's answers and `n` is the number of training answers that this
query has: how many of those the model would have expected to be this one. A fact that
answers a query from each of its ends is worth the lower of the two.
"""

import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor
from kgfit.checks import NonFiniteError
from kgfit.data.directions import forward, turned
from kgfit.data.knowledge import FactIndex
from kgfit.prediction.habits import Habits, Settled
from kgfit.prediction.rules import Rules
from kgfit.prediction.selection import reduced, visible
from kgfit.ranking.blocks import Blocks, Chunk
from kgfit.ranking.scorers import ModelScorer

# Queries that are searched before the rest are checked for whether they can still matter.
_QUERIES_AT_A_TIME = 512
_ANSWERS_AT_A_TIME = 4096


class Search:
    """One pass over the queries, which finds each one's normaliser and its best new answer.

    `best` then scores again only the queries whose best answer can still make the list.

    Args:
        relations: The ids of the relations to search.
        scale: What training multiplied the scores by.
        plausible: Whether to apply `Rules` and `Habits`.
    """

    def __init__(
        self,
        scorer: ModelScorer,
        rules: Rules,
        relations: np.ndarray,
        scale: float,
        plausible: bool,
        progress: bool,
    ) -> None:
        self.scorer, self.rules, self.scale, self.plausible = scorer, rules, scale, plausible
        self.habits, cast = Habits(rules, plausible), rules.cast
        self._training = Settled(self.habits, rules.training)
        asked = np.isin(cast.roles % rules.num_relations, relations)
        asked &= ~self.habits.is_single[cast.roles]
        self.anchors, self.roles = cast.anchors[asked], cast.roles[asked]
        totals, peaks = self._survey(progress)
        self.shifts = np.log(cast.counts[asked]) - totals
        self.bounds = peaks + self.shifts
        # By position in the cast, whose -1 stands for a query that is not in it.
        self._shift_of = np.full(len(asked) + 1, np.inf)
        self._shift_of[:-1][asked] = self.shifts

    def best(self, k: int, known: FactIndex) -> tuple[np.ndarray, np.ndarray]:
        """Up to `k` facts that agree with `known` and with each other, and what each is worth."""
        is_training = len(known) == len(self.rules.training)
        settled, wanted = self._training if is_training else Settled(self.habits, known), 4 * k
        while True:
            facts, worths = self._highest(wanted, settled)
            kept = list(itertools.islice(self.habits.consistent(facts), k))
            if len(kept) == k or len(facts) < wanted:
                return facts[kept], worths[kept]
            wanted *= 4

    def _blocks(self, anchors: np.ndarray, roles: np.ndarray) -> Blocks:
        everyone = np.arange(self.scorer.num_nodes)
        return Blocks(self.scorer, anchors, roles, everyone, ~self.rules.trained_entities)

    def _nonsense(self, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        hidden = chunk.hidden(None, anchors, roles)
        if self.plausible:
            self.rules.hide(hidden, chunk, anchors, roles)
        return hidden

    def _survey(self, progress: bool) -> tuple[np.ndarray, np.ndarray]:
        def hiding(chunk: Chunk, anchors: np.ndarray, roles: np.ndarray) -> Any:
            taken = chunk.hidden(None, anchors, roles)
            self._training.hide_answers(taken, chunk, anchors, roles)
            return self._nonsense(chunk, anchors, roles), taken

        count, done = len(self.anchors), 0
        totals, peaks = np.full((2, count), -np.inf)
        bar = keras.utils.Progbar(count, verbose=int(progress), unit_name="query")
        kernel = self.scorer.kernel(_total_and_peak, self.scale)
        for rows, chunk, (total, peak) in reduced(
            self._blocks(self.anchors, self.roles), hiding, kernel
        ):
            if not (total < np.inf).all():
                raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ordered.")
            totals[rows] = np.logaddexp(totals[rows], total)
            peaks[rows] = np.maximum(peaks[rows], peak)
            done += len(rows) * chunk.size
            bar.update(done // self.scorer.num_nodes)
        return totals, peaks

    def _highest(self, count: int, settled: Settled) -> tuple[np.ndarray, np.ndarray]:
        """The `count` best answers, as facts. One that both of its ends find is listed twice."""

        def hiding(chunk: Chunk, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
            hidden = self._nonsense(chunk, anchors, roles)
            settled.hide_answers(hidden, chunk, anchors, roles)
            settled.hide_clashes(hidden, chunk, anchors, roles)
            return hidden

        kernel, order = self.scorer.kernel(_scaled, self.scale), np.argsort(-self.bounds)
        leaders = _Leaders(count)
        for start in range(0, len(order), _QUERIES_AT_A_TIME):
            queries = order[start : start + _QUERIES_AT_A_TIME]
            if self.bounds[queries[0]] <= leaders.floor:
                break
            blocks = self._blocks(self.anchors[queries], self.roles[queries])
            for rows, chunk, (scores,) in reduced(blocks, hiding, kernel):
                self._offer(leaders, queries[rows], chunk.ids, scores)
        facts = forward(leaders.answers, self.rules.num_relations)
        order = np.lexsort((*facts.T[::-1], -leaders.worths))
        return facts[order], leaders.worths[order]

    def _offer(
        self, leaders: "_Leaders", queries: np.ndarray, ids: np.ndarray, scores: np.ndarray
    ) -> None:
        """Values a block's answers from their other end too, best first, while any can lead."""
        least = (leaders.floor - self.shifts[queries, None]).astype(np.float32)
        rows, columns = np.divmod(np.flatnonzero(scores > least), len(ids))
        worths = scores[rows, columns] + self.shifts[queries[rows]]
        size = max(leaders.count, _ANSWERS_AT_A_TIME)
        while len(hopeful := np.flatnonzero(worths > leaders.floor)):
            chosen = hopeful[_largest(worths[hopeful], size)]
            asked = queries[rows[chosen]]
            answers = np.stack([self.anchors[asked], self.roles[asked], ids[columns[chosen]]], 1)
            reverse = self._worths(turned(answers, self.rules.num_relations))
            leaders.add(answers, np.minimum(worths[chosen], reverse))
            worths[chosen] = -np.inf

    def _worths(self, answers: np.ndarray) -> np.ndarray:
        """The worth of rows of anchor, role and answer; infinite where the query was not seen."""
        scores = self.scale * (self.scorer.triplets(answers) - self.scorer.offset)
        return scores + self._shift_of[self.rules.cast.positions(*answers.T[:2])]


class _Leaders:
    """The `count` best answers so far. Once there are as many, no other is above the `floor`."""

    def __init__(self, count: int) -> None:
        self.count, self.floor = count, -np.inf
        self.answers, self.worths = np.empty((0, 3), np.int32), np.empty(0)

    def add(self, answers: np.ndarray, worths: np.ndarray) -> None:
        answers, worths = np.vstack([self.answers, answers]), np.append(self.worths, worths)
        kept = _largest(worths, self.count)
        self.answers, self.worths = answers[kept], worths[kept]
        if len(kept) == self.count:
            self.floor = self.worths.min()


def precision(search: Search, k: int, held_out: FactIndex) -> dict[str, Any] | None:
    """How many of the `k` best facts are `held_out`, in a search that knows the training facts."""
    if not len(held_out):
        return None
    facts, _ = search.best(k, search.rules.training)
    if not (count := len(facts)):
        return None
    found = int(held_out.contains(facts).sum())
    return {"k": count, "found": found, "held_out": len(held_out), "precision": found / count}


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]


def _scaled(scores: Tensor, hidden: Tensor, scale: float) -> tuple[Tensor]:
    return (visible(scale * scores, hidden),)


def _total_and_peak(scores: Tensor, masks: Any, scale: float) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp over the sensible answers, and the highest of those not taken."""
    nonsense, taken = masks
    scores = visible(scale * scores, nonsense)
    return ops.logsumexp(scores, axis=1), ops.max(visible(scores, taken), axis=1)
