"""The search for new facts: cheap leads first, and then the second stage for the best of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kgfit.data.keys import first_equal, row_keys
from kgfit.inference.chances import Judge
from kgfit.inference.index import GraphIndex
from kgfit.inference.leaders import Leaders, largest
from kgfit.inference.leads import Leads
from kgfit.inference.progress import progress_bar
from kgfit.inference.relation_stats import Conflicts, RelationStats
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.vector_search import VectorSearch

if TYPE_CHECKING:
    from kgfit.evidence import Rules

# The second stage examines so many queries, and so many more for each fact that is wanted.
_LEAST_QUERIES, _QUERIES_FOR_A_FACT = 4000, 20
_BATCH_SIZE = 256
# The facts that are kept for each one wanted, as some will mirror or contradict a better one.
_SPARE = 4


class Search:
    """A search of some relations, whose work grows in step with their facts.

    Args:
        plausible: Whether to apply the constraints and the relations' statistics.
        verbose: Whether to show progress.
    """

    def __init__(
        self,
        embedding: EmbeddingScorer | None,
        index: GraphIndex,
        relations: np.ndarray,
        plausible: bool,
        verbose: bool,
    ) -> None:
        self._graph, self._constraints = index.evidence, index.constraints
        self._relations, self._plausible, self._verbose = relations, plausible, verbose
        self._stats = RelationStats(index.evidence_facts, plausible)
        self._conflicts = Conflicts(self._stats, index.known)
        self._sizes = self._graph.role_groups.reshape(2, -1).sum(axis=0)
        self._embedding = embedding

    def by_embedding(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `k` facts, best first, and the scores that `VectorSearch` gives them."""

        def search(count: int) -> Leaders:
            if (vectors := self._vectors(count)) is None:
                return Leaders(count)
            self._survey(vectors)
            return vectors.leaders

        return self._consistent(search, k)

    def by_evidence(self, k: int, rules: Rules, judge: Judge) -> tuple[np.ndarray, np.ndarray]:
        """Up to `k` facts, the most probable first, and their chances, which may pass 1."""
        budget = _LEAST_QUERIES + _QUERIES_FOR_A_FACT * k
        leads = Leads(self._graph, rules, self._conflicts, budget)
        vectors = self._vectors(budget)
        self._survey(vectors, leads)
        lists = leads.lists() + ([vectors.leaders.in_order()[0][:, :2]] if vectors else [])
        return self._consistent(
            lambda count: self._examined(_Agenda(lists), budget, judge, count), k
        )

    def _vectors(self, count: int) -> VectorSearch | None:
        if self._embedding is None:
            return None
        constraints = self._constraints, self._plausible
        return VectorSearch(self._embedding, self._graph, self._conflicts, *constraints, count)

    def _survey(self, vectors: VectorSearch | None, leads: Leads | None = None) -> None:
        """Adds each relation to these two."""
        sizes, reported = self._sizes[self._relations], list[float]()
        with progress_bar(int(sizes.sum()), self._verbose, "Searching") as advance:

            def report(done: float) -> None:
                reported.append(done)
                advance(done)

            for relation in self._relations[sizes > 0].tolist():
                if vectors:
                    vectors.add(relation, report)
                if leads:
                    leads.add(relation)
                advance(self._sizes[relation] - sum(reported))
                reported.clear()

    def _examined(self, agenda: _Agenda, budget: int, judge: Judge, count: int) -> Leaders:
        leaders, total = Leaders(count, floor=0), min(budget, agenda.size)
        with progress_bar(total, self._verbose, "Weighing the evidence") as advance:
            while agenda.num_done < total:
                best = leaders.values[largest(leaders.values, count // _SPARE)]
                queries = agenda.next_batch(best.min(initial=np.inf))
                facts, chances = judge.suggestions(*queries.T)
                is_hopeful = chances > leaders.floor
                facts, chances = facts[is_hopeful], chances[is_hopeful]
                is_allowed = self._allows(facts)
                leaders.add(facts[is_allowed], chances[is_allowed])
                agenda.report(chances[is_allowed])
                advance(len(queries))
        return leaders

    def _allows(self, facts: np.ndarray) -> np.ndarray:
        is_out = self._constraints.untrained_entities[facts[:, ::2]].any(axis=1)
        if self._plausible:
            is_out |= self._constraints.forbids(*facts.T)
        return ~is_out & ~self._conflicts.rules_out(facts)

    def _consistent(
        self, search: Callable[[int], Leaders], k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best `k` facts that agree with each other, from a `search` for some more."""
        count = _SPARE * k + 256
        while True:
            facts, values = search(count).in_order()
            kept = list(itertools.islice(self._stats.consistent(facts), k))
            if len(kept) == k or len(facts) < count:
                return facts[kept], values[kept]
            count *= 8


class _Agenda:
    """Lists of queries. The next batch comes from the list whose last one brought the most."""

    def __init__(self, lists: list[np.ndarray]) -> None:
        queries = np.vstack(lists)
        _, first, numbers = np.unique(row_keys(*queries.T), True, True)
        self._queries, self._is_done = queries[first], np.zeros(len(first), bool)
        parts = np.split(numbers, np.cumsum([len(rows) for rows in lists])[:-1])
        self._lists = [part[first_equal(part) == np.arange(len(part))] for part in parts]
        self._last_chances: dict[int, np.ndarray] = {}
        self._current, self.size, self.num_done = 0, len(first), 0

    def next_batch(self, bar: float) -> np.ndarray:
        """Queries that were not given before. `bar` is the chance that makes the final list."""
        self._lists = [numbers[~self._is_done[numbers]] for numbers in self._lists]
        self._current = int(np.argmax([self._promise(at, bar) for at in range(len(self._lists))]))
        numbers = self._lists[self._current][:_BATCH_SIZE]
        self._is_done[numbers] = True
        self.num_done += len(numbers)
        return self._queries[numbers]

    def report(self, chances: np.ndarray) -> None:
        """Takes the chances of the facts that the last batch brought."""
        self._last_chances[self._current] = chances

    def _promise(self, at: int, bar: float) -> float:
        if not len(self._lists[at]):
            return -1
        if at not in self._last_chances:
            return np.inf
        # A near miss counts a little, so that a short list does not go by luck.
        return float((np.minimum(self._last_chances[at] / bar, 1) ** 3).sum())
