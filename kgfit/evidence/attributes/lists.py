"""The second stage's shortlists, with the candidates and the features that attributes add."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.attributes.network import Correction, correct
from kgfit.evidence.attributes.pairs import Queries, Source, pair_features
from kgfit.evidence.attributes.towers import Towers
from kgfit.evidence.features import BLOCK_SIZE, GRAPH_FEATURES, SHORTLIST_LENGTH, describe
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.stage import SecondStage
from kgfit.evidence.threads import in_threads, slices

_UNSEEN_LOG_ODDS = -8.0  # In the place of the second stage's, for an entity that it cannot judge.
_PLACES_AT_ONCE = 4096


@dataclass(frozen=True)
class JointLists:
    """Each query's shortlist, then the attributes' proposals, then any given candidates.

    An entity is *unseen* if it is in no fact of the graph.
    """

    towers: Towers
    graph: Adjacency
    queries: Queries
    ids: np.ndarray  # (queries, places) With -1 in an empty place.
    log_odds: np.ndarray  # (queries, places) The second stage's.
    evidence: np.ndarray  # (queries, places, GRAPH_FEATURES)

    @classmethod
    def in_blocks(
        cls,
        stage: SecondStage,
        towers: Towers,
        graph: Adjacency,
        first_stage: FirstStage | None,
        queries: tuple[np.ndarray, np.ndarray],
        given: np.ndarray | None = None,
    ) -> Iterator[tuple[np.ndarray, JointLists]]:
        """The positions of some of the queries, with their lists, until all have had theirs."""
        anchors, roles = queries
        is_unseen, length = unseen(graph, anchors), min(SHORTLIST_LENGTH, graph.num_nodes)
        size = max(
            BLOCK_SIZE * length // (2 * length + (0 if given is None else given.shape[1])), 1
        )
        # An embedding has learned nothing of an unseen anchor.
        for is_chosen, embedding in ((~is_unseen, first_stage), (is_unseen, None)):
            chosen = np.flatnonzero(is_chosen)
            for rows in (chosen[part] for part in slices(len(chosen), size)):
                asked = Queries.of(towers, graph, anchors[rows], roles[rows])
                pair, more = (asked.anchors, asked.roles), [asked.proposed]
                if first_stage is not embedding:  # Those beyond a list are ranked below its best.
                    more.append(first_stage.top(*pair, 1, graph)[0].clip(0))  # type: ignore[union-attr]
                own = length + sum(part.shape[1] for part in more)
                more += [] if given is None else [given[rows]]
                lists = describe(graph, stage.rules, embedding, *pair, np.hstack(more))
                ids, log_odds = lists.ids.copy(), stage.score_lists(lists)
                ids[:, :own][_repeats(ids[:, :own]) | graph.holds(*pair, ids[:, :own])] = -1
                log_odds = np.where(unseen(graph, ids) | (ids < 0), _UNSEEN_LOG_ODDS, log_odds)
                evidence = lists.features[..., : len(GRAPH_FEATURES)]
                yield rows, cls(towers, graph, asked, ids, log_odds.clip(-30, 30), evidence)

    @property
    def has_unseen_anchor(self) -> np.ndarray:
        return unseen(self.graph, self.queries.anchors)[:, None]

    @property
    def is_newcomer(self) -> np.ndarray:
        """Whether each candidate is unseen while its anchor is not."""
        return unseen(self.graph, self.ids) & ~self.has_unseen_anchor

    def part(
        self, rows: np.ndarray | slice, places: np.ndarray | slice = slice(None)
    ) -> JointLists:
        """Some of the lists, at some places: a slice, or `(rows, k)` positions."""
        at = (rows, places) if isinstance(places, slice) else (np.c_[rows], places)
        ids, log_odds, evidence = self.ids[at], self.log_odds[at], self.evidence[at]
        return replace(
            self, queries=self.queries[rows], ids=ids, log_odds=log_odds, evidence=evidence
        )

    def pair_features(self) -> dict[Source, list[np.ndarray]]:
        return pair_features(self.towers, self.graph, self.queries, self.ids.clip(0))

    def features(self) -> np.ndarray:
        """All that the network reads, `(queries, places, features)`, with the pairs' own first."""
        pairs = chain.from_iterable(self.pair_features().values())
        own = np.broadcast_arrays(*pairs, self.log_odds, self.is_newcomer, self.has_unseen_anchor)
        return np.dstack([np.stack(own, axis=-1, dtype=np.float32), self.evidence])

    def corrections(self, weights: Correction) -> np.ndarray:
        def of(rows: slice) -> np.ndarray:
            return correct(np, weights, self.queries.roles[rows], self.part(rows).features())

        size = max(_PLACES_AT_ONCE // self.ids.shape[1], 1)
        return np.vstack(in_threads(of, slices(len(self.ids), size)))

    def scores(self, corrections: np.ndarray, trust: float, welcome: float) -> np.ndarray:
        """The log-odds with the attributes' say, and -inf in an empty place.

        Args:
            trust: The share of a correction that counts where the graph has evidence too.
            welcome: What is added for a newcomer.
        """
        shares = np.where(self.is_newcomer | self.has_unseen_anchor, 1, trust)
        scores = self.log_odds + shares * corrections + welcome * self.is_newcomer
        return np.where(self.ids >= 0, scores, -np.inf).astype(np.float32)


def unseen(graph: Adjacency, ids: np.ndarray) -> np.ndarray:
    """Whether each entity is in no fact of the graph. The id -1 is not."""
    return graph.first_group[ids] == graph.first_group[ids + 1]


def _repeats(ids: np.ndarray) -> np.ndarray:
    """Whether each id stands earlier in its row too."""
    order = np.argsort(ids, axis=1, kind="stable")
    is_repeat = np.diff(np.take_along_axis(ids, order, axis=1), axis=1, prepend=-2) == 0
    np.put_along_axis(is_repeat, order, is_repeat.copy(), axis=1)
    return is_repeat
