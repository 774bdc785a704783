"""Patterns that nearly all facts keep, and their exceptions: implied facts and contradictions."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kgfit.data.directions import both_ways, forward
from kgfit.data.keys import first_equal, row_keys
from kgfit.data.knowledge import SINGLE_SHARE
from kgfit.evidence import Adjacency, PathRule, Rules

# The share of cases in which a rule must hold for its conclusion to count as implied.
_IMPLYING_SHARE = 0.9
# Rules that find hidden facts less often than this cannot reach that share, and are not counted.
_LEAST_CONFIDENCE = 0.2
_MOST_PATHS_PER_FACT = 50
# Loops and pairs that hold both ways arise by chance, so they must be rarer to be contradictions.
_ONE_WAY_SHARE = 0.98

Suspicion = Callable[[np.ndarray], np.ndarray]


class Exceptions(NamedTuple):
    """The exceptions to one pattern, which held in `hits` of `support` cases.

    Attributes:
        pattern: A rule, or a sentence with a place for the relation's name.
        facts: `(n, 3)`, each an implied fact, or a known one that breaks the pattern.
        evidence: `(n, any, 3)`, the known facts that imply or contradict each.
    """

    pattern: PathRule | str
    hits: int
    support: int
    facts: np.ndarray
    evidence: np.ndarray

    @property
    def confidence(self) -> float:
        """With a miss added, so that a pattern of a few cases counts for little."""
        return self.hits / (self.support + 1)


class Patterns:
    """Counts patterns over all of a graph's facts."""

    def __init__(self, graph: Adjacency, facts: np.ndarray) -> None:
        self._graph = graph
        edges = both_ways(facts, graph.num_relations)
        edges = edges[np.argsort(row_keys(edges[:, 1], edges[:, 0], edges[:, 2]))]
        #: For each role, its rows of anchor, role and answer, sorted.
        self._edges = np.split(
            edges, np.searchsorted(edges[:, 1], np.arange(1, 2 * graph.num_relations))
        )

    def implied(self, rules: Rules) -> Iterator[Exceptions]:
        """The facts that the graph lacks, by rules of one or two steps that nearly always hold."""
        count, seen = self._graph.num_relations, set()
        for index in np.flatnonzero(rules.confidence >= _LEAST_CONFIDENCE).tolist():
            rule = rules.rule(index)
            if rule.role >= count:
                steps = tuple((step + count) % (2 * count) for step in reversed(rule.steps))
                rule = PathRule(rule.role - count, steps)
            if len(rule.steps) > 2 or rule in seen:
                continue
            seen.add(rule)
            if len(paths := self._paths(rule)):
                facts = np.column_stack(
                    [paths[:, 0, 0], np.full(len(paths), rule.role), paths[:, -1, 2]]
                )
                lacks = ~self._holds(facts)
                evidence = forward(paths[lacks].reshape(-1, 3), count).reshape(-1, *paths.shape[1:])
                found = Exceptions(rule, int((~lacks).sum()), len(facts), facts[lacks], evidence)
                if lacks.any() and found.confidence >= _IMPLYING_SHARE:
                    yield found

    def contradictions(self, suspicion: Suspicion) -> Iterator[Exceptions]:
        """Second answers, pairs that hold both ways, and loops, where a relation has hardly any.

        Args:
            suspicion: Scores facts. Of two that contradict each other, the higher is listed.
        """
        for role, edges in enumerate(self._edges):
            if not len(edges):
                continue
            checks = [(self._second_answers(edges, suspicion), SINGLE_SHARE)]
            if role < self._graph.num_relations:
                checks.append((self._both_ways(edges, suspicion), _ONE_WAY_SHARE))
                checks.append((_loops(edges), _ONE_WAY_SHARE))
            for found, least in checks:
                is_clear = found.hits >= least * found.support and found.confidence >= SINGLE_SHARE
                if len(found.facts) and is_clear:
                    yield found

    def _paths(self, rule: PathRule) -> np.ndarray:
        """`(pairs, steps, 3)`: one path for each pair of different entities that a rule joins."""
        edges = self._edges[rule.steps[0]]
        paths = edges[:, None]
        if len(rule.steps) == 2:
            queries = edges[:, 2], np.full(len(edges), rule.steps[1])
            most = _MOST_PATHS_PER_FACT * len(self._edges[rule.role])
            if self._graph.edge_ranges(*queries)[1].sum() > most:
                return paths[:0]
            rows, ends = self._graph.answers(*queries)
            second = np.column_stack([queries[0][rows], queries[1][rows], ends])
            paths = np.stack([edges[rows], second], axis=1)
        starts, ends = paths[:, 0, 0], paths[:, -1, 2]
        is_first = first_equal(row_keys(starts, ends)) == np.arange(len(paths))
        return paths[is_first & (starts != ends)]

    def _second_answers(self, edges: np.ndarray, suspicion: Suspicion) -> Exceptions:
        facts = forward(edges, self._graph.num_relations)
        facts = facts[np.lexsort((suspicion(facts), edges[:, 0]))]
        _, first, counts = np.unique(edges[:, 0], return_index=True, return_counts=True)
        trusted = np.repeat(first, counts)
        is_extra = trusted != np.arange(len(facts))
        pattern = "Each head of {} has one tail"
        if edges[0, 1] >= self._graph.num_relations:
            pattern = "Each tail of {} has one head"
        hits, evidence = int((counts == 1).sum()), facts[trusted[is_extra], None]
        return Exceptions(pattern, hits, len(counts), facts[is_extra], evidence)

    def _both_ways(self, facts: np.ndarray, suspicion: Suspicion) -> Exceptions:
        pairs = facts[(facts[:, 0] < facts[:, 2]) & self._holds(facts[:, ::-1])]
        is_worse = suspicion(pairs) >= suspicion(pairs[:, ::-1])
        worse, support = np.where(is_worse[:, None], pairs, pairs[:, ::-1]), len(facts) - len(pairs)
        pattern = "{} holds one way only"
        return Exceptions(pattern, support - len(pairs), support, worse, worse[:, None, ::-1])

    def _holds(self, facts: np.ndarray) -> np.ndarray:
        return self._graph.holds(facts[:, 0], facts[:, 1], facts[:, 2:])[:, 0]


def _loops(facts: np.ndarray) -> Exceptions:
    loops = facts[facts[:, 0] == facts[:, 2]]
    pattern, evidence = "{} joins two different entities", np.empty((len(loops), 0, 3), np.int32)
    return Exceptions(pattern, len(facts) - len(loops), len(facts), loops, evidence)
