"""Finding path rules, and measuring them on hidden folds."""

from dataclasses import dataclass, replace

import numpy as np

from kgfit.data.directions import opposite
from kgfit.data.keys import first_equal, row_keys
from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.arrays import read_only
from kgfit.evidence.folds import Fold, sample_queries, sample_rows, share_out
from kgfit.evidence.kernels import walks
from kgfit.evidence.kernels.search import PATHS_PER_LENGTH, Trees, find_paths
from kgfit.evidence.kernels.walks import END, MAX_STEPS, NUM_TALLIES, Walk, tally_rules
from kgfit.evidence.rules import Rules
from kgfit.evidence.threads import in_threads, slices


@dataclass(frozen=True)
class RuleBudget:
    """How far the search for rules goes."""

    max_steps: int = 3
    facts: int = 20_000  # To find paths for.
    tried: int = 96  # Rules of a role, to measure.
    kept: int = 48  # Rules of a role.

    @classmethod
    def for_graph(cls, graph: Adjacency) -> RuleBudget:
        """Long paths for a sparse graph, where short ones are few and long ones are cheap."""
        degrees = np.diff(graph.first_edge[graph.first_group]).astype(float)
        neighbour_degree = (degrees @ degrees) / max(degrees.sum(), 1)
        if neighbour_degree < 30:
            return cls(max_steps=6, tried=600, kept=300)
        if degrees[degrees > 0].mean() < 8:
            return cls(max_steps=4, tried=200, kept=100)
        return cls()


def propose_rules(
    graph: Adjacency, facts: np.ndarray, budget: RuleBudget, random: np.random.Generator
) -> Rules:
    """For each role, the paths on which a random walk most often joins the ends of its facts."""
    counts = np.bincount(facts[:, 1], minlength=graph.num_relations)
    quotas = share_out(budget.facts, np.sqrt(counts), np.minimum(counts, 2000))
    sample = facts[sample_rows(facts[:, 1], quotas, random)]
    batches = np.split(sample, np.unique(np.cumsum(quotas)[:-1]))
    found = in_threads(lambda batch: _propose_for(graph, batch, budget), batches, multiplies=False)
    roles, paths = map(np.concatenate, zip(*found, strict=True))
    return Rules.of(roles, paths, graph.num_relations)


def _propose_for(
    graph: Adjacency, facts: np.ndarray, budget: RuleBudget
) -> tuple[np.ndarray, np.ndarray]:
    """The roles and paths of the rules for the facts of one relation."""
    shape = (len(facts), budget.max_steps, PATHS_PER_LENGTH)
    paths, chances = np.full((*shape, MAX_STEPS), END, np.int32), np.ones((*shape, 2))
    find_paths(graph, read_only(facts), Trees.over(graph), paths, chances)
    is_itself = (paths[..., 0] == facts[:, 1, None, None]) & (paths[..., 1] == END)
    found = np.nonzero((paths[..., 0] != END) & ~is_itself)
    paths, chances = paths[found], chances[found]
    if not len(paths):
        return np.zeros(0, np.int64), paths
    _, first, kinds = np.unique(row_keys(*(paths - END).T), return_index=True, return_inverse=True)
    pairs = first_equal(row_keys(kinds, found[0]))
    support = np.bincount(kinds[np.unique(pairs)])
    lengths = found[1][first] + 1
    proposals = []
    for side, steps in enumerate((paths[first], _reversed(paths[first], lengths, graph))):
        # The root lets a path that often leads near an answer compete with a rare, sure one.
        reach = np.sqrt(np.bincount(pairs, chances[:, side], len(pairs)))
        promise = np.bincount(kinds, reach) * (support - 1) / support * 0.8**lengths
        promise[lengths == 1] += len(facts)  # They cost next to nothing.
        best = np.argsort(-promise, kind="stable")[: budget.tried]
        proposals.append(steps[best[promise[best] > 0]])
    roles = facts[0, 1] + graph.num_relations * np.arange(2)
    return np.repeat(roles, list(map(len, proposals))), np.concatenate(proposals)


def _reversed(paths: np.ndarray, lengths: np.ndarray, graph: Adjacency) -> np.ndarray:
    places = lengths[:, None] - 1 - np.arange(MAX_STEPS)
    steps = opposite(np.take_along_axis(paths, places, axis=1), graph.num_relations)
    return np.where(places >= 0, steps, END)


def tally_on(
    fold: Fold, rules: Rules, quotas: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """What each rule finds of a fold's hidden facts, over at most `quotas[role]` queries."""
    anchors, roles = map(read_only, sample_queries(fold.hidden, quotas, random))

    def tally(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        tallies = np.zeros((len(rules), NUM_TALLIES))
        scratch = Walk.over(fold.visible), np.zeros(fold.visible.num_nodes, bool)
        queries = anchors[rows], roles[rows]
        graphs = fold.visible, fold.hidden
        tally_rules(*graphs, rules.first_rule, rules.paths, *queries, *scratch, tallies)
        first, stop = rules.first_rule[[roles[rows][0], roles[rows][-1] + 1]]
        return np.arange(first, stop), tallies[first:stop].copy()

    total = np.zeros((len(rules), NUM_TALLIES), np.float32)
    for rows, tallies in in_threads(tally, slices(len(anchors), 128), multiplies=False):
        total[rows] += tallies
    return total


@dataclass(frozen=True)
class MeasuredRules:
    """The rules that found hidden facts, with each fold's part in their tallies."""

    rules: Rules
    fold_tallies: np.ndarray  # (folds, rules, NUM_TALLIES)

    @classmethod
    def best_of(cls, proposed: Rules, fold_tallies: np.ndarray, count: int) -> MeasuredRules:
        """The `count` best rules of each role, and every rule of one step that ever held."""
        measured = replace(proposed, tallies=fold_tallies.sum(axis=0).astype(np.float32))
        # The fall in squared error if the rule alone scored the queries, by either of two weights.
        gains = measured.weights[:, [0, 2]] * measured.tallies[:, [walks.HITS, walks.HIT_SHARES]]
        measured = replace(measured, worth=gains.sum(axis=1))
        kept = (measured.worth > 0) & ((measured.ranks < count) | (measured.paths[:, 1] == END))
        return cls(measured.subset(kept), fold_tallies[:, kept])

    def without_fold(self, index: int) -> Rules:
        """The rules as the other folds measured them, which owe nothing to this one's facts."""
        tallies = np.delete(self.fold_tallies, index, axis=0).sum(axis=0)
        return replace(self.rules, tallies=tallies.astype(np.float32))
