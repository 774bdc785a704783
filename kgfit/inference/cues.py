"""The numbers from which a suggestion's probability is worked out.

A fact is always described from its head, so it has one probability however it was found.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgfit.data.keys import row_keys
from kgfit.evidence import Adjacency
from kgfit.evidence.threads import slices
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.peers import peer_cues

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage

BLOCK_SIZE = 512
#: The leading cues, for which each relation may have weights of its own.
NUM_OWN_CUES = 4
_LIST_LENGTH = 128


class Described(NamedTuple):
    """Each query's candidates `(queries, k)`, with -1 for none, and their cues `(queries, k, n)`.

    The first cue is 1, and the second is the logarithm of a share. One that does not apply is NaN.
    """

    ids: np.ndarray
    cues: np.ndarray


class Cues:
    """Describes the tails of queries on one graph. A subclass defines `describe`."""

    def __init__(self, graph: Adjacency) -> None:
        self.graph = graph

    def describe(
        self, heads: np.ndarray, relations: np.ndarray, tails: np.ndarray | None = None
    ) -> Described:
        """The `tails` `(queries, k)` of up to `BLOCK_SIZE` queries, or else their best new ones."""
        raise NotImplementedError

    def weighed(
        self, facts: np.ndarray, weigh: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`weigh(relations, cues)` for each fact. Facts with one query share its work."""
        order = np.argsort(keys := row_keys(facts[:, 0], facts[:, 1]), kind="stable")
        places = (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])) % _LIST_LENGTH
        starts = np.append(np.flatnonzero(places == 0), len(keys))
        rows, sums = np.cumsum(places == 0) - 1, np.empty(len(facts), np.float32)
        for block in slices(len(starts) - 1, BLOCK_SIZE):
            part = slice(starts[block.start], starts[block.stop])
            cells = rows[part] - block.start, places[part]
            tails = np.full((block.stop - block.start, places[part].max() + 1), -1, np.int32)
            tails[cells] = facts[order[part], 2]
            heads, relations = facts[order[starts[block]], :2].T
            cues = self.describe(heads, relations, tails).cues
            sums[order[part]] = weigh(relations, cues)[cells]
        return sums

    def _described(
        self, heads: np.ndarray, relations: np.ndarray, ids: np.ndarray, *cues: np.ndarray
    ) -> Described:
        """The candidates with these cues, and with those of their queries."""
        of_queries = peer_cues(self.graph, heads, relations)[:, None].repeat(ids.shape[1], axis=1)
        return Described(ids, np.dstack([*cues, of_queries]).astype(np.float32, copy=False))


class EvidenceCues(Cues):
    """The second stage's score, and the features behind it.

    That score assumes that the query lacks an answer. The features tell whether it does.
    """

    def __init__(
        self, graph: Adjacency, stage: SecondStage, first_stage: EmbeddingStage | None
    ) -> None:
        super().__init__(graph)
        self._stage, self._first_stage = stage, first_stage

    def describe(
        self, heads: np.ndarray, relations: np.ndarray, tails: np.ndarray | None = None
    ) -> Described:
        from kgfit.evidence.features import describe  # It imports Numba, which is slow.

        lists = describe(self.graph, self._stage.rules, self._first_stage, heads, relations, tails)
        scores = np.clip(self._stage.score_lists(lists), -20, 20)
        length = scores.shape[1] - (0 if tails is None else tails.shape[1])
        total = np.log(np.exp(scores[:, :length]).sum(axis=1, keepdims=True))
        places = slice(0 if tails is None else length, None)
        scores, is_empty = scores[:, places], lists.measure("known_answers")[:, places] < 0.5
        # For a query without answers, what counts is whether it should have one, and then the
        # answer's share. Ever more evidence for the answer must not make up for the first.
        evidence = np.dstack(
            [scores, np.broadcast_to(total, scores.shape), lists.features[:, places]]
        )
        evidence[is_empty] = np.nan
        cues = (
            np.ones_like(scores),
            -np.logaddexp(0, -scores),
            is_empty,
            lists.measure("popularity")[:, places] < 0.5,
            *(lists.feature(name)[:, places] for name in ("popularity", "anchor_degree", "links")),
        )
        return self._described(heads, relations, lists.ids[:, places], *cues, evidence)


class EmbeddingCues(Cues):
    """An embedding's scores, and how many answers the fact's two queries have already."""

    def __init__(self, graph: Adjacency, first_stage: EmbeddingStage) -> None:
        super().__init__(graph)
        self._first_stage = first_stage

    def describe(
        self, heads: np.ndarray, relations: np.ndarray, tails: np.ndarray | None = None
    ) -> Described:
        stage, graph = self._first_stage, self.graph
        length = min(_LIST_LENGTH, graph.num_nodes) if tails is None else 1
        ids, best, totals = stage.top(heads, relations, length, graph)
        tails = np.where(best > -np.inf, ids, -1) if tails is None else tails
        scores = stage.lists(heads, relations, filled := np.maximum(tails, 0))
        log_chances = np.maximum(scores - totals[:, None], -25)
        reverse_roles = (relations + graph.num_relations).repeat(tails.shape[1])
        own = np.broadcast_to(graph.edge_ranges(heads, relations)[1][:, None], tails.shape)
        other = graph.edge_ranges(filled.ravel(), reverse_roles)[1].reshape(tails.shape)
        cues = (
            np.ones_like(scores),
            log_chances,
            own == 0,
            other == 0,
            np.log1p(own),
            np.log1p(other),
            np.maximum(log_chances + np.log1p(own), -2),
            np.clip(scores - best[:, :1], -25, 0),
            scores,
            stage.reverse_lists(heads, relations, filled),
        )
        return self._described(heads, relations, tails, *cues)
