"""Evidence that spreads from a query's anchor, and the shortlist that it leads to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper, kernel
from kgfit.evidence.kernels.lookup import (
    ANY_ROLE,
    degree,
    edges_of,
    sample_edges,
    select_best,
    stride,
)
from kgfit.evidence.kernels.walks import (
    MAX_EDGES,
    MAX_SOURCES,
    Walk,
    follow,
    mark_known,
    start,
    step,
)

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
    _BEST_RULE,
    _SECOND_RULE,
    _RULE_SUM,
    _RULE_COUNT,
    _BEST_ONE_STEP,
    _BEST_TWO_STEPS,
    _BEST_LONGER,
    _BEST_WALK,
    _WALK_SUM,
    _BEST_SHARE,
    _SHARE_SUM,
    _BEST_RETURN,
    _RETURN_SUM,
    _BEST_LOCAL,
    _LOCAL_SUM,
    _LOCAL_SHARE_SUM,
    _BEST_LOOK_ALIKE,
    _SECOND_LOOK_ALIKE,
    _LOOK_ALIKE_SUM,
    _LOOK_ALIKE_SQUARES,
    _NEAREST_PEER,
    _PEER_SUM,
    _PEER_WALK,
    _TWO_STEP_MASS,
    _THREE_STEP_MASS,
    _FOUR_STEP_MASS,
) = range(len(FLOORS))
_NUM_COLUMNS = len(FLOORS)

CONFIDENCE, WALK_WEIGHT, SHARE_WEIGHT, RETURN_WEIGHT = range(4)  # The columns of a rule's weights.
NUM_LEADING_RULES = 32  # The best rules of a role, which each have a column of their own.
FULL_SHARE = 255  # Such a column is a byte: the fourth root of the share of the rule's walks.
LOOK_ALIKE_PRIOR = 3  # Cases that are counted against a look-alike before any is seen.
MAX_FACTS = 64  # The anchor's facts that look-alikes are found by.
MAX_HOLDERS = 128  # The others with one such fact.
MAX_ANSWERS = 128  # The answers of one of those.
_MAX_VOTES = 1024  # The answers of all the holders of one fact.
_NUM_PEERS = 48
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
    log_shares: np.ndarray  # (entries,)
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
            np.empty((rows, _NUM_COLUMNS), np.float32),
            np.zeros(rows, np.float32),
            np.empty(rows, np.int32),
            np.empty(rows, np.float32),
            np.empty(rows, np.int32),
            np.empty((entries, 2), np.int16),
            np.empty((entries, 2), np.float32),
            np.empty(MAX_FACTS, np.int64),
            np.empty(max(length, _NUM_PEERS), np.int64),
        )


@helper
def _row_of(ledger: Ledger, entity: int) -> int:
    row = ledger.rows[entity]
    if row == 0 and ledger.counts[0] < len(ledger.entities):
        row = ledger.counts[0]
        ledger.counts[0] += 1
        ledger.rows[entity], ledger.entities[row] = row, entity
        ledger.likeness[row] = ledger.places[row] = 0
        for column in range(_NUM_COLUMNS):
            ledger.values[row, column] = 0
    return row


@helper
def _add_rule(
    ledger: Ledger, walk: Walk, depth: int, weights: np.ndarray, rank: int, skips_known: bool
) -> None:
    """Credits the entities at the end of a rule's walk."""
    total = known_mass = np.float32(1e-30)
    num_known = 0
    for place in range(walk.sizes[depth]):
        if walk.is_known[walk.entities[depth, place]]:
            known_mass += walk.mass[depth, place]
            num_known += 1
        else:
            total += walk.mass[depth, place]
    local = np.float32(num_known / (walk.sizes[depth] + 2))
    local_mass = known_mass / (known_mass + total)
    confidence, values = weights[CONFIDENCE], ledger.values
    by_length = _BEST_ONE_STEP + min(depth, 3) - 1
    for place in range(walk.sizes[depth]):
        entity, mass = walk.entities[depth, place], walk.mass[depth, place]
        is_known = walk.is_known[entity]
        if is_known and skips_known:
            continue
        row = _row_of(ledger, entity)
        walked, share = mass * weights[WALK_WEIGHT], mass / (total + mass if is_known else total)
        returns = walk.returns[depth, place]
        if rank < NUM_LEADING_RULES:
            entry = ledger.counts[1]
            ledger.log[entry, 0], ledger.log[entry, 1] = row, rank
            ledger.log_shares[entry, 0], ledger.log_shares[entry, 1] = share, returns
            ledger.counts[1] += 1
        values[row, _LOCAL_SHARE_SUM] += share * local_mass
        values[row, _BEST_LOCAL] = max(values[row, _BEST_LOCAL], local)
        values[row, _LOCAL_SUM] += local * local
        share *= weights[SHARE_WEIGHT]
        returns *= weights[RETURN_WEIGHT]
        values[row, _BEST_RETURN] = max(values[row, _BEST_RETURN], returns)
        values[row, _RETURN_SUM] += returns
        best = values[row, _BEST_RULE]
        values[row, _SECOND_RULE] = max(values[row, _SECOND_RULE], min(best, confidence))
        values[row, _BEST_RULE] = max(best, confidence)
        values[row, _RULE_SUM] += confidence
        values[row, _RULE_COUNT] += 1
        values[row, by_length] = max(values[row, by_length], confidence)
        values[row, _BEST_WALK] = max(values[row, _BEST_WALK], walked)
        values[row, _WALK_SUM] += walked
        values[row, _BEST_SHARE] = max(values[row, _BEST_SHARE], share)
        values[row, _SHARE_SUM] += share


@helper
def _add_look_alikes(graph: Adjacency, ledger: Ledger, anchor: int, role: int) -> None:
    """For each fact of the anchor, credits the answers of the others that have that fact."""
    values = ledger.values
    for index in range(sample_edges(graph, anchor, ledger.edges)):
        group = graph.mirrors[ledger.edges[index]]
        first, stop = graph.first_edge[group], graph.first_edge[group + 1]
        rarity = 1 / np.sqrt(np.float32(stop - first))
        cases = num_votes = num_voted = 0
        for edge in range(first, stop, stride(stop - first, MAX_HOLDERS)):
            holder = graph.neighbours[edge]
            low, high = edges_of(graph, holder, role)
            if holder == anchor or low == high:
                continue
            ledger.likeness[_row_of(ledger, holder)] += rarity
            if num_votes >= _MAX_VOTES:
                continue
            cases += 1
            gap = stride(high - low, MAX_ANSWERS)
            while low < high:
                row = _row_of(ledger, graph.neighbours[low])
                if ledger.votes[row] == 0:
                    ledger.voted[num_voted] = row
                    num_voted += 1
                ledger.votes[row] += 1
                num_votes += 1
                low += gap
        for place in range(num_voted):
            row = ledger.voted[place]
            share = ledger.votes[row] / np.float32(cases + LOOK_ALIKE_PRIOR)
            ledger.votes[row] = 0
            best = values[row, _BEST_LOOK_ALIKE]
            values[row, _SECOND_LOOK_ALIKE] = max(values[row, _SECOND_LOOK_ALIKE], min(best, share))
            values[row, _BEST_LOOK_ALIKE] = max(best, share)
            values[row, _LOOK_ALIKE_SUM] += share
            values[row, _LOOK_ALIKE_SQUARES] += share * share


@helper
def _add_peers(graph: Adjacency, ledger: Ledger, anchor: int, role: int) -> None:
    """Credits the answers of the entities that share the most, and the rarest, with the anchor."""
    ledger.likeness[0] = 0
    for row in range(1, ledger.counts[0]):
        if ledger.likeness[row] > 0:
            degrees = degree(graph, anchor) * degree(graph, ledger.entities[row])
            ledger.likeness[row] /= np.sqrt(np.float32(degrees))
    values = ledger.values
    for index in range(select_best(ledger.likeness, ledger.counts[0], ledger.best[:_NUM_PEERS])):
        likeness = ledger.likeness[ledger.best[index]]
        low, high = edges_of(graph, ledger.entities[ledger.best[index]], role)
        for edge in range(low, high, stride(high - low, 2 * MAX_ANSWERS)):
            row = _row_of(ledger, graph.neighbours[edge])
            values[row, _NEAREST_PEER] = max(values[row, _NEAREST_PEER], likeness)
            values[row, _PEER_SUM] += likeness
            values[row, _PEER_WALK] += likeness * likeness / np.sqrt(np.float32(high - low))


@helper
def _add_nearness(graph: Adjacency, ledger: Ledger, walk: Walk) -> None:
    """Credits the entities that a walk along any edges reaches."""
    for depth in range(1, 5):
        if depth == 4 and walk.sizes[3] > 2 * MAX_SOURCES:
            return  # A sample of so wide a walk would say little.
        step(graph, walk, depth - 1, ANY_ROLE)
        for place in range(walk.sizes[depth] if depth > 1 else 0):
            row = _row_of(ledger, walk.entities[depth, place])
            ledger.values[row, _TWO_STEP_MASS + depth - 2] = walk.mass[depth, place]


@helper
def _choose(
    graph: Adjacency, ledger: Ledger, walk: Walk, role: int, proposed: np.ndarray, ids: np.ndarray
) -> None:
    """Fills `ids` by turns from the proposals and the strongest evidence, then by popularity."""
    values, strength = ledger.values, ledger.likeness
    for row in range(1, ledger.counts[0]):
        strength[row] = (
            values[row, _BEST_RULE]
            + values[row, _SHARE_SUM]
            + 0.1 * values[row, _RULE_SUM]
            + 0.05 * values[row, _BEST_LOOK_ALIKE]
            + 0.01 * (values[row, _TWO_STEP_MASS] + values[row, _THREE_STEP_MASS])
            + 0.01 * values[row, _FOUR_STEP_MASS]
        ) * (not walk.is_known[ledger.entities[row]])
    strength[0] = 0
    num_strong = select_best(strength, ledger.counts[0], ledger.best[: len(ids)])
    size = 0
    for turn in range(len(ids)):
        for source in range(3):
            entity = -1
            if source == 0 and turn < len(proposed):
                entity = proposed[turn]
            elif source == 1 and turn < num_strong:
                entity = ledger.entities[ledger.best[turn]]
            elif source == 2 and (turn >= num_strong or not len(proposed)):
                index = turn - num_strong if len(proposed) else turn
                entity = graph.popular[role, index] if index < graph.popular.shape[1] else -1
            if entity >= 0 and size < len(ids) and not walk.is_known[entity]:
                ids[size] = entity
                walk.is_known[entity] = True  # So that it is taken once.
                size += 1
    for place in range(size):
        walk.is_known[ids[place]] = False


@helper
def _report(ledger: Ledger, ids: np.ndarray, values: np.ndarray, shares: np.ndarray) -> None:
    """Copies out the evidence for `ids`, which may repeat, and clears the ledger."""
    for place in range(len(ids)):
        row = ledger.rows[ids[place]] if ids[place] >= 0 else 0
        if row:
            ledger.places[row] = place + 1
            for column in range(_NUM_COLUMNS):
                values[place, column] = ledger.values[row, column]
    for entry in range(ledger.counts[1]):
        row, rank = ledger.log[entry, 0], ledger.log[entry, 1]
        if row and ledger.places[row]:
            for way in range(2):
                root = np.sqrt(np.sqrt(min(ledger.log_shares[entry, way], 1)))
                shares[ledger.places[row] - 1, 2 * rank + way] = np.uint8(root * FULL_SHARE + 0.5)
    for place in range(len(ids)):
        row = ledger.rows[ids[place]] if ids[place] >= 0 else 0
        for rank in range(shares.shape[1] if row and ledger.places[row] != place + 1 else 0):
            shares[place, rank] = shares[ledger.places[row] - 1, rank]
    for row in range(1, ledger.counts[0]):
        ledger.rows[ledger.entities[row]] = 0


@kernel
def spread_evidence(
    graph: Adjacency,
    rules: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    anchors: np.ndarray,
    roles: np.ndarray,
    proposed: np.ndarray,
    length: int,
    walk: Walk,
    ledger: Ledger,
    ids: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Chooses each query's shortlist, and gives the evidence for it.

    Args:
        rules: The first rule of each role; and each rule's path, weights and rank in its role.
        proposed: `(queries, any)` entities to list, best first, then -1.
        ids: `(queries, places)`. The first `length` are -1, for the shortlist; the rest are given.
        values: `(queries, places, columns)` zeros, for the evidence.
        shares: `(queries, places, NUM_LEADING_RULES)` zeros, for the leading rules.
    """
    first_rule, paths, weights, ranks = rules
    for query in range(len(anchors)):
        anchor, role = anchors[query], roles[query]
        ledger.counts[0], ledger.counts[1] = 1, 0
        mark_known(graph, walk, anchor, role, True)
        start(walk, anchor)
        for rule in range(first_rule[role], first_rule[role + 1]):
            depth = follow(graph, walk, paths, rule, rule > first_rule[role])
            if walk.sizes[depth] and weights[rule, CONFIDENCE] > 0:
                rank = ranks[rule]
                _add_rule(ledger, walk, depth, weights[rule], rank, length == ids.shape[1])
        _add_look_alikes(graph, ledger, anchor, role)
        _add_peers(graph, ledger, anchor, role)
        _add_nearness(graph, ledger, walk)
        _choose(graph, ledger, walk, role, proposed[query], ids[query, :length])
        mark_known(graph, walk, anchor, role, False)
        _report(ledger, ids[query], values[query], shares[query])
