"""Validation facts: the only ones on which an embedding's scores can be judged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.examples import Examples, Questions, reciprocal_ranks
from kgfit.evidence.features import Lists
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.rules import Rules
from kgfit.evidence.stage import SecondStage
from kgfit.evidence.verdict import Verdict

_LEAST_LINKED_SHARE = 0.005


def questions_of(facts: np.ndarray, graph: Adjacency) -> Questions:
    """The queries that these facts answer, from either end."""
    answers = Adjacency.of(facts, graph.num_nodes, graph.num_relations)
    return Questions(graph, answers, *answers.groups()[:2])


def has_linked_pairs(facts: np.ndarray, graph: Adjacency) -> bool:
    """Whether held-out facts may join a pair that the graph links: a split by pair forbids it."""
    sample = facts[:2000].tolist()
    first, stop = graph.first_edge[graph.first_group[:-1]], graph.first_edge[graph.first_group[1:]]
    linked = sum(tail in graph.neighbours[first[head] : stop[head]] for head, _, tail in sample)
    return linked >= _LEAST_LINKED_SHARE * len(sample)


@dataclass(frozen=True)
class Validation:
    """Shortlists for held-out facts, to learn from or to be judged on."""

    graph: Adjacency
    held_out: Adjacency  # All the validation facts.
    rules: Rules
    first_stage: FirstStage | None
    keeps_linked: bool
    on_queries: Callable[[int], None]

    def examples(self, facts: np.ndarray, random: np.random.Generator) -> Examples:
        """Lists in which these facts are the only answers.

        Where no held-out pair is linked, that is the doing of the split. Linked candidates are then
        left out, or the network would learn that they are never answers.
        """
        questions = questions_of(facts, self.graph)

        def thinned(block: Questions, lists: Lists) -> Examples:
            self.on_queries(len(block.anchors))
            usable = (lists.ids >= 0) & (self.keeps_linked | ~lists.is_linked)
            return Examples.of(lists, block.marks(lists), usable, random)

        parts = (thinned(*pair) for pair in questions.described(self.rules, self.first_stage))
        return Examples.collected(parts, len(questions.anchors))

    def verdict(self, trials: Sequence[tuple[SecondStage, np.ndarray]]) -> Verdict:
        """How facts rank with a stage that was not fitted on them, and without it."""
        before = after = 0.0
        for stage, facts in trials:
            questions = questions_of(facts, self.graph)
            for block, lists in questions.described(self.rules, self.first_stage):
                self.on_queries(len(block.anchors))
                is_true = self.held_out.holds(block.anchors, block.roles, lists.ids)
                places = block.marks(lists), (lists.ids >= 0) & ~is_true
                first = lists.feature("score" if lists.has_embedding else "popularity")
                before += reciprocal_ranks(first, *places)
                after += reciprocal_ranks(stage.score_lists(lists), *places)
        count = sum(len(facts) for _, facts in trials)
        return Verdict(before / count / 2, after / count / 2, count, self.first_stage is not None)
