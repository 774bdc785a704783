"""The features of a query's candidates: the step between the graph and any model of it."""

from dataclasses import dataclass

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.arrays import checked_ids, read_only
from kgfit.evidence.first_stage import EMBEDDING_FEATURES, FirstStage, Proposals
from kgfit.evidence.kernels import anchor_side, candidate_side, ledger
from kgfit.evidence.kernels.walks import Walk
from kgfit.evidence.rules import Rules
from kgfit.evidence.threads import in_threads, slices

SHORTLIST_LENGTH = 128
BLOCK_SIZE = 512  # Queries whose features take some 30 MB.
_TASK_SIZE = 64

# Each measure enters as its logarithm, after adding the value below which it says nothing.
_MEASURES = ledger.FLOORS | candidate_side.FLOORS
_FLOORS = np.array(list(_MEASURES.values()), np.float32)
# These enter a second time, less the best of the shortlist.
_COMPARED = (
    "best_rule",
    "rule_sum",
    "walk_sum",
    "share_sum",
    "return_sum",
    "local_sum",
    "best_look_alike",
    "look_alike_sum",
    "look_alike_squares",
    "peer_sum",
    "peer_walk",
    "two_step_mass",
    "three_step_mass",
    "best_shared_fact",
    "shared_fact_squares",
    "nearest_answer",
    "rare_neighbours",
    "popularity",
)
_COMPARED_COLUMNS = [list(_MEASURES).index(name) for name in _COMPARED]
GRAPH_FEATURES = (*_MEASURES, *(f"{name}_gap" for name in _COMPARED))
FEATURES = GRAPH_FEATURES + EMBEDDING_FEATURES
NUM_VOTES = 2 * ledger.NUM_LEADING_RULES


@dataclass(frozen=True)
class Lists:
    """Each query's candidates, with their features. A place with the id -1 is empty."""

    roles: np.ndarray  # (queries,)
    ids: np.ndarray  # (queries, places)
    features: np.ndarray  # (queries, places, FEATURES) Zero in an absent embedding's columns.
    leading_rules: np.ndarray  # (queries, places, NUM_VOTES) A byte for each end of a rule.
    has_embedding: bool

    def of(self, rows: np.ndarray) -> Lists:
        """The lists of some of the queries."""
        arrays = self.roles, self.ids, self.features, self.leading_rules
        roles, ids, features, leading_rules = (array[rows] for array in arrays)
        return Lists(roles, ids, features, leading_rules, self.has_embedding)

    def feature(self, name: str) -> np.ndarray:
        return self.features[..., FEATURES.index(name)]

    def measure(self, name: str) -> np.ndarray:
        """A count or confidence as it was before its logarithm was taken."""
        return np.maximum(np.exp(self.feature(name)) - _MEASURES[name], 0)

    @property
    def is_linked(self) -> np.ndarray:
        """Whether any fact joins the candidate to the anchor."""
        return self.feature("links") > 0


def describe(
    graph: Adjacency,
    rules: Rules,
    first_stage: FirstStage | None,
    anchors: np.ndarray,
    roles: np.ndarray,
    given: np.ndarray | None = None,
) -> Lists:
    """The shortlist of each query, followed by any `given` candidates, with their features.

    No row depends on another query or on the other given candidates. Ask for about `BLOCK_SIZE`
    queries at a time. A known answer resembles itself, so to judge a known fact fairly, read from a
    graph that hides it.

    Args:
        given: `(queries, k)` more candidates, with -1 for none.
    """
    rules.check_fits(graph)
    anchors, roles = graph.queries(anchors, roles)
    length = min(SHORTLIST_LENGTH, graph.num_nodes)
    ids = np.full((len(anchors), length), -1, np.int32)
    if given is not None:
        ids = np.hstack([ids, checked_ids("candidates", given, graph.num_nodes, start=-1)])
    lists = Lists(
        roles,
        ids,
        np.zeros((*ids.shape, len(FEATURES)), np.float32),
        np.zeros((*ids.shape, NUM_VOTES), np.uint8),
        has_embedding=first_stage is not None,
    )
    if not ids.size:
        return lists
    proposals = None
    if first_stage is not None:
        proposals = Proposals.of(first_stage, graph, anchors, roles, length)
    proposed = proposals.ids if proposals else read_only(ids[:, :0])

    def read_graph(rows: slice) -> None:
        queries = anchors[rows], roles[rows]
        features, shares = lists.features[rows], lists.leading_rules[rows]
        near = np.zeros((*ids[rows].shape, len(ledger.FLOORS)), np.float32)
        far = np.zeros((*ids[rows].shape, len(candidate_side.FLOORS)), np.float32)
        tables = rules.first_rule, rules.paths, rules.weights, rules.ranks
        scratch = Walk.over(graph), ledger.Ledger.over(graph, length)
        anchor_side.spread_evidence(
            graph, tables, *queries, proposed[rows], length, *scratch, ids[rows], near, shares
        )
        profile = candidate_side.Profile.over(graph)
        candidate_side.describe_candidates(graph, *queries, ids[rows], profile, far)
        logs = np.log(np.concatenate([near, far], axis=-1) + _FLOORS)
        compared = logs[..., _COMPARED_COLUMNS]
        features[..., : len(_MEASURES)] = logs
        gaps = compared - compared[:, :length].max(axis=1, keepdims=True)
        features[..., len(_MEASURES) : len(GRAPH_FEATURES)] = gaps

    in_threads(read_graph, slices(len(anchors), _TASK_SIZE), multiplies=False)
    if proposals:
        lists.features[..., len(GRAPH_FEATURES) :] = proposals.features(ids)
    return lists
