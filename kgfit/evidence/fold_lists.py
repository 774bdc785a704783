"""Rules and training lists from hidden folds of the training facts."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.examples import Examples, Questions
from kgfit.evidence.folds import NUM_FOLDS, Folds, sample_queries, share_out
from kgfit.evidence.mining import MeasuredRules, RuleBudget, propose_rules, tally_on

# Called with the step's name, how much of it is done, and its size.
Progress = Callable[[str, int, int], None]

_LEAST_LISTS, _MOST_LISTS = 24_000, 70_000
_LISTS_NOT_ASKED = 4000  # For the relations of which no fact is held out.
_MEASURED_PER_LIST = 0.6  # Queries that the rules are measured on.
_FACTS_TO_SORT = 4_000_000  # Each fold's graph is built anew, so a large graph uses fewer folds.
_FACTS_TO_KEEP = 100_000  # Up to this size, each fold's graph is built only once.


class FoldLists:
    """Learns from the training facts alone, by hiding a tenth of them at a time.

    Args:
        asked: Held-out facts, or none. Most of the effort goes to their relations.
    """

    def __init__(
        self, folds: Folds, asked: np.ndarray, random: np.random.Generator, progress: Progress
    ) -> None:
        self.folds, self.random, self.progress = folds, random, progress
        size = len(folds.facts)
        known, held_out = (
            np.bincount(facts[:, 1], minlength=folds.num_relations)
            for facts in (folds.facts, asked)
        )
        self.emphasis = np.tile(0.3 * known / size + held_out / max(len(asked), 1), 2)
        self.num_lists = int(np.clip(size // 4, _LEAST_LISTS, _MOST_LISTS))
        if len(asked):
            self.num_lists = min(
                self.num_lists, 2 * int(known[held_out > 0].sum()) + _LISTS_NOT_ASKED
            )
        self.num_used = int(np.clip(_FACTS_TO_SORT // size, 2, NUM_FOLDS))
        self.fold = functools.lru_cache(NUM_FOLDS * (size <= _FACTS_TO_KEEP))(folds.fold)

    def rules(self, graph: Adjacency) -> MeasuredRules:
        budget = RuleBudget.for_graph(graph)
        self.progress("Measuring rules", 0, self.num_used)
        proposed = propose_rules(graph, self.folds.facts, budget, self.random)
        tallies = []
        for index in range(self.num_used):
            fold = self.fold(index)
            quotas = self._quotas(
                int(_MEASURED_PER_LIST * self.num_lists), np.sqrt(self.emphasis), fold.hidden
            )
            tallies.append(tally_on(fold, proposed, quotas, self.random))
            self.progress("Measuring rules", index + 1, self.num_used)
        return MeasuredRules.best_of(proposed, np.stack(tallies), budget.kept)

    def examples(self, measured: MeasuredRules) -> Examples:
        """Shortlists for hidden facts, without an embedding, since that has learned them all."""
        room = min(self.num_lists + NUM_FOLDS * (len(self.emphasis) + 1), 2 * len(self.folds.facts))
        return Examples.collected(self._parts(measured), room)

    def _parts(self, measured: MeasuredRules) -> Iterator[Examples]:
        for index in range(self.num_used):
            fold = self.fold(index)
            quotas = self._quotas(self.num_lists, self.emphasis, fold.hidden)
            queries = sample_queries(fold.hidden, quotas, self.random)
            questions = Questions(fold.visible, fold.hidden, *queries)
            for block, lists in questions.described(measured.without_fold(index), None):
                yield Examples.of(lists, block.marks(lists), lists.ids >= 0, self.random)
            self.progress("Gathering evidence", index + 1, self.num_used)

    def _quotas(self, total: int, weights: np.ndarray, hidden: Adjacency) -> np.ndarray:
        return share_out(total // self.num_used, weights, hidden.role_groups)
