"""Cheap guesses at the queries whose answers are worth the second stage's work."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kgfit.evidence import Adjacency
from kgfit.inference.leaders import Leaders, largest
from kgfit.inference.propensities import Propensities
from kgfit.inference.relation_stats import Conflicts

if TYPE_CHECKING:
    from kgfit.evidence import Rules

_RULES_FOR_A_RELATION, _LEAST_CONFIDENCE = 4, 0.1
# The walks that one rule may have under way, for each fact of its relation.
_WALKS_FOR_A_FACT, _LEAST_WALKS = 4, 4096


class Leads:
    """Three lists of up to `count` queries each, which grow by one relation at a time."""

    def __init__(self, graph: Adjacency, rules: Rules, conflicts: Conflicts, count: int) -> None:
        self._graph, self._rules, self._conflicts = graph, rules, conflicts
        self._propensities = Propensities(graph)
        self._anchors, roles, self._counts = graph.groups()
        self._by_role = np.split(np.argsort(roles, kind="stable"), np.cumsum(graph.role_groups))
        self._random = np.random.default_rng(0)
        self._by_rules, self._unanswered, self._busy = (Leaders(count) for _ in range(3))

    def lists(self) -> list[np.ndarray]:
        """The queries that sure rules answer, that entities like theirs have an answer to, and that
        have many answers. Each is a row of head and relation, and the most promising is first."""
        lists = self._by_rules, self._unanswered, self._busy
        return [leaders.in_order()[0][:, :2] for leaders in lists]

    def add(self, relation: int) -> None:
        groups = self._by_role[relation]
        answered, counts = self._anchors[groups], self._counts[groups]
        self._offer(self._busy, answered, relation, counts)
        heads, promise = self._propensities.of(relation)
        is_open = ~np.isin(heads, answered)
        self._offer(self._unanswered, heads[is_open], relation, promise[is_open])
        rules, best = self._rules, np.zeros(self._graph.num_nodes, np.float32)
        theirs = np.arange(*rules.first_rule[relation : relation + 2])
        most = max(_WALKS_FOR_A_FACT * int(counts.sum()), _LEAST_WALKS)
        for rule in theirs[largest(rules.confidence[theirs], _RULES_FOR_A_RELATION)].tolist():
            if (confidence := rules.confidence[rule]) >= _LEAST_CONFIDENCE:
                facts = np.insert(self._ends(rules.rule(rule).steps, most), 1, relation, axis=1)
                heads = facts[~self._conflicts.rules_out(facts), 0]
                best[heads] += (1 - best[heads]) * confidence
        self._offer(self._by_rules, np.flatnonzero(best), relation, best[best > 0])

    def _offer(
        self, leaders: Leaders, heads: np.ndarray, relation: int, values: np.ndarray
    ) -> None:
        kept = np.flatnonzero(values > leaders.floor)
        kept = kept[~self._conflicts.is_full(heads[kept], np.array(relation))]
        leaders.add(np.stack(np.broadcast_arrays(heads[kept], relation, 0), axis=1), values[kept])

    def _ends(self, steps: tuple[int, ...], most: int) -> np.ndarray:
        """The first and last entities of up to `most` walks along these roles."""
        graph = self._graph
        starts = places = self._anchors[self._by_role[steps[0]]]
        for role in steps:
            first, counts = graph.edge_ranges(places, np.full(len(places), role))
            stops = np.cumsum(counts, dtype=np.int64)
            total = int(counts.sum(dtype=np.int64))
            walks = np.arange(total) if total <= most else self._random.integers(total, size=most)
            rows = np.searchsorted(stops, walks, side="right")
            starts, places = starts[rows], graph.neighbours[walks + (first + counts - stops)[rows]]
            starts, places = starts[starts != places], places[starts != places]
        return np.stack([starts, places], axis=1)
