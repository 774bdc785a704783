"""The evidence for known facts, read from graphs that hide them."""

import numpy as np

from kgfit.data.directions import both_ways
from kgfit.data.keys import first_equal, pair_keys, row_keys
from kgfit.data.knowledge import FactIndex
from kgfit.evidence import Adjacency
from kgfit.evidence.features import BLOCK_SIZE, GRAPH_FEATURES, describe
from kgfit.evidence.fold_lists import FoldLists, Progress
from kgfit.evidence.folds import NUM_FOLDS, Folds
from kgfit.evidence.rules import Rules
from kgfit.evidence.threads import slices

_ANSWERS_AT_ONCE = 16  # Facts that share a query are described together, so many at a time.


class HiddenFacts:
    """Deals known facts into folds, and describes any fact by what one fold leaves visible.

    Facts between the same two entities go to different folds, so that a fact's mirror is in sight.
    An entity's facts are spread likewise, so that it keeps most of them.

    Args:
        size: How many facts to examine, drawn at random.
        rules: Those of a second stage; without any, they are mined from these facts.
    """

    def __init__(
        self,
        known: FactIndex,
        size: int,
        rules: Rules | None,
        random: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.known, self.facts = known, known.facts
        self._folds = Folds(self.facts, known.num_nodes, known.num_relations, random)
        self.graph = self._folds.graph_of(self.facts)
        if rules is None:
            lists = FoldLists(self._folds, self.facts[:0], random, progress)
            rules = lists.rules(self.graph).rules
        self.rules, self._corrupter = rules, Corrupter(known)
        self.examined = random.choice(len(known), size, replace=False)
        #: -1 for a fact that is not examined, and so never hidden.
        self.fold_of_fact = np.full(len(known), -1, np.int8)
        self.fold_of_fact[self.examined] = _dealt(self.facts[self.examined], known.num_nodes)

    def visible(self, fold: int) -> Adjacency:
        """The graph without the facts of one fold."""
        return self._folds.graph_of(self.facts[self.fold_of_fact != fold])

    def in_fold(self, fold: int, rows: np.ndarray) -> np.ndarray:
        return rows[self.fold_of_fact[rows] == fold]

    def corrupted(self, fold: int, count: int, random: np.random.Generator) -> np.ndarray:
        """At most `count` wrong facts. Half replace a hidden fact, and half stand beside any."""
        own = self.facts[self.fold_of_fact == fold]
        sources = [random.choice(facts, count) for facts in (own, self.facts) if len(facts)]
        wrong = random.permutation(self._corrupter(np.concatenate(sources), random))
        return wrong[~self.known.contains(wrong)][:count]

    def features(self, visible: Adjacency, facts: np.ndarray) -> np.ndarray:
        """`(facts, 2, GRAPH_FEATURES)`: each fact as an answer to its head, and to its tail."""
        anchors, roles, answers = both_ways(facts, visible.num_relations).T
        order = np.argsort(keys := row_keys(anchors, roles))
        places = (
            np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
        ) % _ANSWERS_AT_ONCE
        rows, first = np.cumsum(places == 0) - 1, order[places == 0]
        given = np.full((len(first), _ANSWERS_AT_ONCE), -1, np.int32)
        given[rows, places] = answers[order]
        features = np.empty((len(order), len(GRAPH_FEATURES)), np.float32)
        for block in slices(len(first), BLOCK_SIZE):
            queries = anchors[first[block]], roles[first[block]]
            lists = describe(visible, self.rules, None, *queries, given[block])
            described = lists.features[:, -_ANSWERS_AT_ONCE:, : len(GRAPH_FEATURES)]
            part = slice(*np.searchsorted(rows, [block.start, block.stop]))
            features[order[part]] = described[rows[part] - block.start, places[part]]
        return np.stack(np.split(features, 2), axis=1)


class Corrupter:
    """Makes wrong facts that look right, from the heads and tails that a relation does have."""

    def __init__(self, known: FactIndex) -> None:
        facts = known.facts
        self._known, self._donors = known, facts[np.argsort(facts[:, 1], kind="stable")]
        self._starts = np.searchsorted(self._donors[:, 1], np.arange(known.num_relations + 1))

    def __call__(self, facts: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Each fact with one end of another, or as it is where that would be a known fact."""
        donors = random.integers(self._starts[facts[:, 1]], self._starts[facts[:, 1] + 1])
        ends, wrong = 2 * random.integers(2, size=len(facts)), facts.copy()
        wrong[np.arange(len(facts)), ends] = self._donors[donors, ends]
        return np.where(self._known.contains(wrong)[:, None], facts, wrong)


def _dealt(facts: np.ndarray, num_nodes: int) -> np.ndarray:
    """A fold for each fact: the one in which its two entities have so far lost the least."""
    shares = 1 / np.maximum(np.bincount(facts[:, ::2].ravel(), minlength=num_nodes), 1)
    pairs = first_equal(pair_keys(facts))
    order = np.argsort(pairs)
    lost, folds = np.zeros((num_nodes, NUM_FOLDS), np.float32), np.empty(len(facts), np.int8)
    # Where nothing else decides, the smallest fold gets the fact.
    sizes, taken, last = np.zeros(NUM_FOLDS), np.zeros(NUM_FOLDS), -1
    for row in order:
        head, _, tail = facts[row]
        if pairs[row] != last:
            taken[:], last = 0, pairs[row]
        fold = folds[row] = np.argmin(lost[head] + lost[tail] + taken + sizes)
        lost[head, fold] += shares[head]
        lost[tail, fold] += shares[tail]
        taken[fold] += 2
        sizes[fold] += 1e-9
    return folds
