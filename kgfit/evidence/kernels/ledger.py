"""The evidence that one query has gathered so far, with a row for each entity that it reached."""

from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper
from kgfit.evidence.kernels.walks import MAX_EDGES, MAX_SOURCES

# The columns, each with the value below which it says nothing.
FLOORS = {
    "best_rule": 1e-4,
    "second_rule": 1e-4,
    "rule_sum": 1e-4,
    "rule_count": 1,
    "best_one_step": 1e-3,
    "best_two_steps": 1e-3,
    "best_longer": 1e-3,
    "best_walk": 1e-4,
    "walk_sum": 1e-4,
    "best_share": 1e-4,
    "share_sum": 1e-4,
    "best_return": 1e-4,
    "return_sum": 1e-4,
    "best_local": 1e-3,
    "local_sum": 1e-3,
    "local_share_sum": 1e-4,
    "best_look_alike": 1e-3,
    "second_look_alike": 1e-3,
    "look_alike_sum": 1e-3,
    "look_alike_squares": 1e-4,
    "nearest_peer": 1e-3,
    "peer_sum": 1e-3,
    "peer_walk": 1e-4,
    "two_step_mass": 1e-4,
    "three_step_mass": 1e-4,
    "four_step_mass": 1e-4,
}
(
    BEST_RULE,
    SECOND_RULE,
    RULE_SUM,
    RULE_COUNT,
    BEST_ONE_STEP,
    BEST_TWO_STEPS,
    BEST_LONGER,
    BEST_WALK,
    WALK_SUM,
    BEST_SHARE,
    SHARE_SUM,
    BEST_RETURN,
    RETURN_SUM,
    BEST_LOCAL,
    LOCAL_SUM,
    LOCAL_SHARE_SUM,
    BEST_LOOK_ALIKE,
    SECOND_LOOK_ALIKE,
    LOOK_ALIKE_SUM,
    LOOK_ALIKE_SQUARES,
    NEAREST_PEER,
    PEER_SUM,
    PEER_WALK,
    TWO_STEP_MASS,
    THREE_STEP_MASS,
    FOUR_STEP_MASS,
) = range(len(FLOORS))
NUM_COLUMNS = len(FLOORS)

NUM_LEADING_RULES = 32  # The best rules of a role, which each have a vote of their own.
MAX_FACTS = 64  # The anchor's facts that look-alikes are found by.
NUM_PEERS = 48
_MAX_ROWS = 2**15 - 1  # Entities that evidence reaches later than these many are left out.


class Ledger(NamedTuple):
    """The evidence for each entity that one query has reached. Row 0 takes any overflow."""

    counts: np.ndarray  # (2,) The rows in use, and the entries of the log.
    rows: np.ndarray  # (nodes,) The row of each entity, or 0.
    entities: np.ndarray  # (rows,)
    values: np.ndarray  # (rows, columns)
    votes: np.ndarray  # (rows,) Zeros, to count in.
    voted: np.ndarray  # (rows,) The rows with a vote.
    likeness: np.ndarray  # (rows,) How much the entity shares with the anchor.
    places: np.ndarray  # (rows,) One more than the entity's place in the list.
    log: np.ndarray  # (entries, 2) The rows that each leading rule reached, with its rank.
    log_shares: np.ndarray  # (entries, 2) The chance of that walk, and of its reverse.
    edges: np.ndarray  # (MAX_FACTS,)
    best: np.ndarray  # (the length of a shortlist,)

    @classmethod
    def over(cls, graph: Adjacency, length: int) -> Ledger:
        rows = min(graph.num_nodes + 1, _MAX_ROWS)
        entries = NUM_LEADING_RULES * min(graph.num_nodes, MAX_EDGES + MAX_SOURCES)
        return cls(
            np.zeros(2, np.int64),
            np.zeros(graph.num_nodes, np.int16),
            np.zeros(rows, np.int32),
            np.empty((rows, NUM_COLUMNS), np.float32),
            np.zeros(rows, np.float32),
            np.empty(rows, np.int32),
            np.empty(rows, np.float32),
            np.empty(rows, np.int32),
            np.empty((entries, 2), np.int16),
            np.empty((entries, 2), np.float32),
            np.empty(MAX_FACTS, np.int64),
            np.empty(max(length, NUM_PEERS), np.int64),
        )


@helper
def row_of(ledger: Ledger, entity: int) -> int:
    row = ledger.rows[entity]
    if row == 0 and ledger.counts[0] < len(ledger.entities):
        row = ledger.counts[0]
        ledger.counts[0] += 1
        ledger.rows[entity], ledger.entities[row] = row, entity
        ledger.likeness[row] = ledger.places[row] = 0
        for column in range(NUM_COLUMNS):
            ledger.values[row, column] = 0
    return row
