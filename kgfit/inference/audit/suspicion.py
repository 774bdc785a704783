"""How wrong each known fact looks while it is hidden, and what would look better in its place."""

import numpy as np

from kgfit.data.directions import both_ways, forward, opposite
from kgfit.evidence import Adjacency
from kgfit.evidence.features import GRAPH_FEATURES, describe
from kgfit.evidence.fold_lists import Progress
from kgfit.evidence.folds import NUM_FOLDS
from kgfit.evidence.threads import slices
from kgfit.inference.audit.hiding import HiddenFacts
from kgfit.inference.audit.judge import Judge

#: The features that are kept of every fact, to say in words what a suspect lacks.
TOLD = ("links", "common_neighbours", "popularity", "best_rule", "best_look_alike")

_MOST_EXAMPLES = 30_000  # Known facts to learn from.
_LEAST_CORRUPTED, _MOST_CORRUPTED = 4_000, 30_000
_LEAST_TO_LEARN = 10  # Of either kind, for each judge.
_ENOUGH_PEERS = 20  # With fewer facts of a relation, the judges hardly know what is usual for it.
_FACTS_AT_ONCE = 2**16
_REPLACEMENTS_TRIED = 12  # At each end.


class TooFewFactsError(ValueError):
    """The graph is too small, or too complete, to show what a wrong fact looks like."""

    def __init__(self) -> None:
        super().__init__(
            "An audit learns from the facts what a wrong one looks like. That takes at least 20 "
            "of them, and as many unknown ones that swapping their heads or tails would give."
        )


class Suspicion:
    """Scores known facts against corruptions of facts of the same relation.

    There are two judges, each of which learns from the folds that the other one scores. So a wrong
    fact is never learned as a true one by its own judge.

    Attributes:
        scores: For each known fact its `Judge.suspicion`, or -inf if it was not examined.
        told: `(facts, 2, TOLD)`, from the head's and the tail's side; NaN if not examined.
    """

    def __init__(
        self, hidden: HiddenFacts, random: np.random.Generator, progress: Progress
    ) -> None:
        self._hidden, self._random, self._progress = hidden, random, progress
        self.scores = np.full(len(hidden.facts), -np.inf, np.float32)
        self.told = np.full((len(hidden.facts), 2, len(TOLD)), np.nan, np.float32)
        taught, rest = np.split(hidden.examined, [_MOST_EXAMPLES])
        peers = np.bincount(hidden.facts[:, 1], minlength=hidden.known.num_relations)
        self._trust = np.minimum(peers / _ENOUGH_PEERS, 1)
        self._judges: list[Judge] = []
        self._learn(taught)
        for fold in range(NUM_FOLDS * bool(len(rest))):
            rows, visible = np.sort(hidden.in_fold(fold, rest)), hidden.visible(fold)
            for part in slices(len(rows), _FACTS_AT_ONCE):
                self._keep(fold, rows[part], hidden.features(visible, hidden.facts[rows[part]]))
            progress("Scoring facts", fold + 1, NUM_FOLDS)

    def of(self, facts: np.ndarray) -> np.ndarray:
        """The scores of these known facts."""
        return self.scores[self._hidden.known.positions(facts)]

    def replacements(
        self, fold: int, visible: Adjacency, facts: np.ndarray, single: np.ndarray
    ) -> np.ndarray:
        """For each fact of one fold, a likelier one with another head or tail, or else -1s.

        Args:
            single: `(roles,)`, whether a query has one answer, which is then the replacement.
        """
        hidden, count = self._hidden, visible.num_relations
        anchors, roles, answers = both_ways(facts, count).T
        lists = describe(visible, hidden.rules, None, anchors, roles)
        ids = lists.ids[:, :_REPLACEMENTS_TRIED].copy()
        ids[hidden.graph.holds(anchors, roles, ids) | (ids == anchors[:, None])] = -1
        for query in np.flatnonzero(single[roles]):
            others = hidden.graph.neighbours_of(anchors[query], roles[query])
            if len(others := others[others != answers[query]][: ids.shape[1]]):
                ids[query] = np.pad(others, (0, ids.shape[1] - len(others)), constant_values=-1)
        queries, places = np.nonzero(ids >= 0)
        edges = np.column_stack([anchors[queries], roles[queries], ids[queries, places]])
        options, owners = forward(edges, count), queries % len(facts)
        scores = self._judged(fold, options, hidden.features(visible, options))
        is_known = hidden.known.contains(options)
        scores[is_known] = self.of(options[is_known])
        # Corruptions favour frequent answers, so a judge's score leaves their frequency out.
        uses = hidden.graph.edge_ranges(edges[:, 2], opposite(edges[:, 1], count))[1]
        order = np.lexsort((np.log(uses + 0.5) - scores, is_known))
        order = order[(scores < self.of(facts)[owners])[order]]
        best = np.full(facts.shape, -1, np.int32)
        best[owners[order]] = options[order]  # The last assignment wins.
        return best

    def _learn(self, taught: np.ndarray) -> None:
        hidden, random = self._hidden, self._random
        wanted = int(np.clip(len(taught), min(_LEAST_CORRUPTED, 4 * len(taught)), _MOST_CORRUPTED))
        rows, facts, features = [], [], []
        for fold in range(NUM_FOLDS):
            rows.append(hidden.in_fold(fold, taught))
            corrupted = hidden.corrupted(fold, wanted // NUM_FOLDS, random)
            facts.append(np.concatenate([hidden.facts[rows[-1]], corrupted]))
            features.append(hidden.features(hidden.visible(fold), facts[-1]))
            self._progress("Learning from hidden facts", fold + 1, NUM_FOLDS)
        marks = [np.arange(len(facts[fold])) >= len(rows[fold]) for fold in range(NUM_FOLDS)]
        for others in (slice(1, None, 2), slice(0, None, 2)):
            is_corrupted = np.concatenate(marks[others])
            if np.bincount(is_corrupted, minlength=2).min() < _LEAST_TO_LEARN:
                raise TooFewFactsError
            examples = np.concatenate(features[others]).reshape(len(is_corrupted), -1)
            relations, count = np.concatenate(facts[others])[:, 1], hidden.known.num_relations
            seed = int(random.integers(2**31))
            self._judges.append(Judge(examples, relations, is_corrupted, count, seed))
        for fold in range(NUM_FOLDS):
            self._keep(fold, rows[fold], features[fold][~marks[fold]])

    def _keep(self, fold: int, rows: np.ndarray, features: np.ndarray) -> None:
        self.scores[rows] = self._judged(fold, self._hidden.facts[rows], features)
        self.told[rows] = features[..., [GRAPH_FEATURES.index(name) for name in TOLD]]

    def _judged(self, fold: int, facts: np.ndarray, features: np.ndarray) -> np.ndarray:
        flat = features.reshape(len(facts), 2 * len(GRAPH_FEATURES))
        return self._judges[fold % 2].suspicion(flat, facts[:, 1]) * self._trust[facts[:, 1]]
