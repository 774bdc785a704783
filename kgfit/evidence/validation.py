"""Validation facts: the only ones on which an embedding's scores can be judged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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

#: Blocks of the queries that some facts answer, each with its shortlists.
Shortlisted = Iterable[tuple[Questions, Lists]]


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

    def shortlisted(self, facts: np.ndarray) -> Iterator[tuple[Questions, Lists]]:
        """The shortlists for these facts, made as they are needed."""
        return self._described(questions_of(facts, self.graph))

    def examples(
        self, facts: np.ndarray, judged: np.ndarray, random: np.random.Generator
    ) -> tuple[Examples, Shortlisted]:
        """Lists in which `facts` are the only answers, and the whole shortlists for some of them.

        Where no held-out pair is linked, that is the doing of the split. Linked candidates are then
        left out, or the network would learn that they are never answers.

        Args:
            judged: Those of the facts that a verdict will need, which so are described only once.
        """
        questions, kept = questions_of(facts, self.graph), []
        answers = Adjacency.of(judged, self.graph.num_nodes, self.graph.num_relations)

        def thinned(block: Questions, lists: Lists) -> Examples:
            if len(rows := np.flatnonzero(answers.edge_ranges(block.anchors, block.roles)[1])):
                asked = Questions(self.graph, answers, block.anchors[rows], block.roles[rows])
                kept.append((asked, lists.of(rows)))
            usable = (lists.ids >= 0) & (self.keeps_linked | ~lists.is_linked)
            return Examples.of(lists, block.marks(lists), usable, random)

        parts = (thinned(*pair) for pair in self._described(questions))
        return Examples.collected(parts, len(questions.anchors)), kept

    def verdict(self, trials: Sequence[tuple[SecondStage, Shortlisted]], count: int) -> Verdict:
        """How `count` facts in all rank with a stage that was not fitted on them, and without."""
        before = after = 0.0
        for stage, shortlisted in trials:
            for block, lists in shortlisted:
                is_true = self.held_out.holds(block.anchors, block.roles, lists.ids)
                places = block.marks(lists), (lists.ids >= 0) & ~is_true
                first = lists.feature("score" if lists.has_embedding else "popularity")
                before += reciprocal_ranks(first, *places)
                after += reciprocal_ranks(stage.score_lists(lists), *places)
        return Verdict(before / count / 2, after / count / 2, count, self.first_stage is not None)

    def _described(self, questions: Questions) -> Iterator[tuple[Questions, Lists]]:
        for block, lists in questions.described(self.rules, self.first_stage):
            self.on_queries(len(block.anchors))
            yield block, lists
