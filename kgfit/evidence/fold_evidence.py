"""The part of fitting a second stage that needs neither an embedding nor Keras."""

from dataclasses import dataclass

import numpy as np

from kgfit.data.keys import first_equal, row_keys
from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.examples import Examples
from kgfit.evidence.fold_lists import FoldLists, Progress
from kgfit.evidence.folds import Folds
from kgfit.evidence.rules import Rules


@dataclass(frozen=True)
class FoldEvidence:
    """Rules, and lists to learn from, that hidden folds of the training facts gave.

    Attributes:
        graph: All the training facts.
        valid: The distinct validation facts that `graph` lacks, in a random order.
        random: The generator that drew all this, for the rest of the fit to go on with.
    """

    graph: Adjacency
    valid: np.ndarray
    rules: Rules
    examples: Examples
    random: np.random.Generator

    @classmethod
    def gather(
        cls,
        train: np.ndarray,
        valid: np.ndarray,
        num_nodes: int,
        num_relations: int,
        seed: int,
        progress: Progress,
    ) -> FoldEvidence:
        """Mines and measures the rules, and describes the shortlists of hidden facts."""
        train, valid = (np.asarray(facts).reshape(-1, 3) for facts in (train, valid))
        if not len(train):
            raise ValueError("The reranker learns from the training facts, but there are none.")
        random = np.random.default_rng(seed)
        folds = Folds(train, num_nodes, num_relations, random)
        graph = folds.graph_of(train)
        valid = valid[first_equal(row_keys(*valid.T)) == np.arange(len(valid))]
        is_known = graph.holds(valid[:, 0], valid[:, 1], valid[:, 2:])[:, 0]
        valid = random.permutation(valid[~is_known])
        lists = FoldLists(folds, valid, random, progress)
        measured = lists.rules(graph)
        return cls(graph, valid, measured.rules, lists.examples(measured), random)
