"""The second stage: a shortlist for each query, scored from the graph's own evidence."""

from dataclasses import dataclass

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.features import BLOCK_SIZE, SHORTLIST_LENGTH, Lists, describe
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.network import Network
from kgfit.evidence.reasons import Reason, find_reasons
from kgfit.evidence.rules import Rules
from kgfit.evidence.threads import in_threads, slices
from kgfit.evidence.verdict import Verdict
from kgfit.storage.members import Arrays, nested, within

_MOST_GIVEN = 2**15  # The given candidates of one query that are described at a time.


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Rules, and a network over their evidence. It holds no entity, so it suits any graph with the
    same relations, and it never changes, so threads and forked workers may share it.

    A score is the log-odds that a candidate is a missing answer, given that its query lacks one.
    Where the stage stands aside, it is the embedding's log-softmax.
    """

    rules: Rules
    network: Network
    verdict: Verdict

    def shortlist(
        self,
        graph: Adjacency,
        first_stage: FirstStage | None,
        anchors: np.ndarray,
        roles: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids and scores of each query's best answers that are not facts of `graph`.

        Both are `(queries, places)` and best first, with -1 and -inf in the places left over.
        """
        anchors, roles = graph.queries(anchors, roles)
        shape = len(anchors), min(SHORTLIST_LENGTH, graph.num_nodes)
        ids, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for rows in slices(len(anchors), BLOCK_SIZE):
            lists = describe(graph, self.rules, first_stage, anchors[rows], roles[rows])
            found = self.score_lists(lists)
            if self._stands_aside(lists):
                # The rest may not be the embedding's next best, which is what follows the list.
                is_late = lists.feature("log_rank") > np.log(shape[1] / 2 + 0.5)
                found[is_late & (found < 0)] = -np.inf
            order = np.argsort(-found, axis=1, kind="stable")
            scores[rows] = np.take_along_axis(found, order, axis=1)
            ids[rows] = np.take_along_axis(np.where(found > -np.inf, lists.ids, -1), order, axis=1)
        return ids, scores

    def scores(
        self,
        graph: Adjacency,
        first_stage: FirstStage | None,
        anchors: np.ndarray,
        roles: np.ndarray,
        ids: np.ndarray,
    ) -> np.ndarray:
        """The scores of the candidates `ids`, `(queries, k)`, as the shortlist would give them."""
        anchors, roles = graph.queries(anchors, roles)
        if np.ndim(ids) != 2 or len(ids) != len(anchors):
            raise ValueError(
                f"`ids` must have a row for each query, not the shape {np.shape(ids)}."
            )
        scores = np.empty(ids.shape, np.float32)
        for places in slices(ids.shape[1], _MOST_GIVEN):
            width = places.stop - places.start
            size = max(BLOCK_SIZE * SHORTLIST_LENGTH // (SHORTLIST_LENGTH + width), 1)
            for rows in slices(len(anchors), size):
                queries = anchors[rows], roles[rows]
                lists = describe(graph, self.rules, first_stage, *queries, ids[rows, places])
                scores[rows, places] = self.score_lists(lists, slice(-width, None))
        return scores

    def score_lists(self, lists: Lists, places: slice = slice(None)) -> np.ndarray:
        """The scores of candidates that `describe` has given features, and -inf for none."""
        if self._stands_aside(lists):
            # The first place is the embedding's best answer, and the only one never clipped.
            raw = lists.feature("score")
            scores = np.minimum(raw - raw[:, :1] + lists.feature("log_chance")[:, :1], 0)[:, places]
        else:
            tasks = slices(len(lists.ids), 16)
            scores = np.vstack(
                in_threads(lambda rows: self.network.scores(lists, rows, places), tasks)
            )
        return np.where(lists.ids[:, places] >= 0, _lifted(scores, lists, places), -np.inf)

    def reasons(
        self, graph: Adjacency, anchor: int, role: int, answer: int, k: int = 3
    ) -> list[Reason]:
        """At most `k` reasons for an answer, best first. There may be none."""
        return find_reasons(graph, self.rules, anchor, role, answer, k)

    def arrays(self) -> dict[str, np.ndarray]:
        return nested(
            rules=self.rules.arrays(), network=self.network.arrays(), verdict=self.verdict.arrays()
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> SecondStage:
        rules = Rules.from_arrays(within(arrays, "rules"))
        network = Network.from_arrays(within(arrays, "network"), rules.num_relations)
        return cls(rules, network, Verdict.from_arrays(within(arrays, "verdict")))

    def _stands_aside(self, lists: Lists) -> bool:
        return lists.has_embedding and self.verdict.stands_aside


def _lifted(scores: np.ndarray, lists: Lists, places: slice) -> np.ndarray:
    """Raises a candidate to the odds of a one-step rule that mostly holds, such as a symmetry.

    Validation facts that were held out by pair never show such a case, so they cannot vouch for it.
    """
    confidence = np.minimum(lists.measure("best_one_step")[:, places], 0.9999)
    is_sure = confidence > 0.5
    odds = confidence[is_sure] / (1 - confidence[is_sure])
    scores[is_sure] = np.logaddexp(scores[is_sure], np.log(odds))
    return scores
