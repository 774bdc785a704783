"""Evidence that spreads from a query's anchor, and the shortlist that it leads to."""

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper, kernel
from kgfit.evidence.kernels import ledger as column
from kgfit.evidence.kernels.ledger import NUM_LEADING_RULES, Ledger, row_of
from kgfit.evidence.kernels.look_alikes import add_look_alikes, add_peers
from kgfit.evidence.kernels.lookup import ANY_ROLE, select_best
from kgfit.evidence.kernels.walks import MAX_SOURCES, Walk, follow, mark_known, start, step

CONFIDENCE, WALK_WEIGHT, SHARE_WEIGHT, RETURN_WEIGHT = range(4)  # The columns of a rule's weights.
FULL_SHARE = 255  # A leading rule's vote is a byte: the fourth root of a walk's chance.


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
    # How far the rule agrees with the answers that this very query is known to have.
    local = np.float32(num_known / (walk.sizes[depth] + 2))
    local_mass = known_mass / (known_mass + total)
    confidence, values = weights[CONFIDENCE], ledger.values
    by_length = column.BEST_ONE_STEP + min(depth, 3) - 1
    for place in range(walk.sizes[depth]):
        entity, mass = walk.entities[depth, place], walk.mass[depth, place]
        is_known = walk.is_known[entity]
        if is_known and skips_known:
            continue
        row = row_of(ledger, entity)
        walked, share = mass * weights[WALK_WEIGHT], mass / (total + mass if is_known else total)
        returns = walk.returns[depth, place]
        if rank < NUM_LEADING_RULES:
            entry = ledger.counts[1]
            ledger.log[entry, 0], ledger.log[entry, 1] = row, rank
            ledger.log_shares[entry, 0], ledger.log_shares[entry, 1] = share, returns
            ledger.counts[1] += 1
        values[row, column.LOCAL_SHARE_SUM] += share * local_mass
        values[row, column.BEST_LOCAL] = max(values[row, column.BEST_LOCAL], local)
        values[row, column.LOCAL_SUM] += local * local
        share *= weights[SHARE_WEIGHT]
        returns *= weights[RETURN_WEIGHT]
        values[row, column.BEST_RETURN] = max(values[row, column.BEST_RETURN], returns)
        values[row, column.RETURN_SUM] += returns
        best = values[row, column.BEST_RULE]
        values[row, column.SECOND_RULE] = max(
            values[row, column.SECOND_RULE], min(best, confidence)
        )
        values[row, column.BEST_RULE] = max(best, confidence)
        values[row, column.RULE_SUM] += confidence
        values[row, column.RULE_COUNT] += 1
        values[row, by_length] = max(values[row, by_length], confidence)
        values[row, column.BEST_WALK] = max(values[row, column.BEST_WALK], walked)
        values[row, column.WALK_SUM] += walked
        values[row, column.BEST_SHARE] = max(values[row, column.BEST_SHARE], share)
        values[row, column.SHARE_SUM] += share


@helper
def _add_nearness(graph: Adjacency, ledger: Ledger, walk: Walk) -> None:
    """Credits the entities that a walk along any edges reaches."""
    for depth in range(1, 5):
        if depth == 4 and walk.sizes[3] > 2 * MAX_SOURCES:
            return  # A sample of so wide a walk would say little.
        step(graph, walk, depth - 1, ANY_ROLE)
        for place in range(walk.sizes[depth] if depth > 1 else 0):
            row = row_of(ledger, walk.entities[depth, place])
            ledger.values[row, column.TWO_STEP_MASS + depth - 2] = walk.mass[depth, place]


@helper
def _choose(
    graph: Adjacency, ledger: Ledger, walk: Walk, role: int, proposed: np.ndarray, ids: np.ndarray
) -> None:
    """Fills `ids` by turns from the proposals and the strongest evidence, then by popularity."""
    values, strength = ledger.values, ledger.likeness
    for row in range(1, ledger.counts[0]):
        strength[row] = (
            values[row, column.BEST_RULE]
            + values[row, column.SHARE_SUM]
            + 0.1 * values[row, column.RULE_SUM]
            + 0.05 * values[row, column.BEST_LOOK_ALIKE]
            + 0.01 * (values[row, column.TWO_STEP_MASS] + values[row, column.THREE_STEP_MASS])
            + 0.01 * values[row, column.FOUR_STEP_MASS]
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
            for index in range(column.NUM_COLUMNS):
                values[place, index] = ledger.values[row, index]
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
        shares: `(queries, places, 2 * NUM_LEADING_RULES)` zeros, for the leading rules' votes.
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
        add_look_alikes(graph, ledger, anchor, role)
        add_peers(graph, ledger, anchor, role)
        _add_nearness(graph, ledger, walk)
        _choose(graph, ledger, walk, role, proposed[query], ids[query, :length])
        mark_known(graph, walk, anchor, role, False)
        _report(ledger, ids[query], values[query], shares[query])
