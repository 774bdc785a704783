"""Following a sequence of roles from an anchor."""

from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper, kernel
from kgfit.evidence.kernels.lookup import ANY_ROLE, edges_of, stride

MAX_STEPS = 6
END = -2  # Fills a path that has fewer steps.
MAX_SOURCES = 256  # The entities that one step leaves from, and
MAX_EDGES = 2048  # the edges that it follows. Beyond either it takes an even sample.
_ROOM = MAX_EDGES + MAX_SOURCES

# The columns of a rule's tally.
CASES, HITS, QUERIES, MASS, HIT_MASS, SQUARED_SHARES, HIT_SHARES, SQUARED_RETURNS, HIT_RETURNS = (
    range(9)
)
NUM_TALLIES = 9


class Walk(NamedTuple):
    """Where a random walk stands after each step. None leads to the anchor or straight back."""

    sizes: np.ndarray  # (steps + 1,) The number of entities reached.
    entities: np.ndarray  # (steps + 1, room)
    mass: np.ndarray  # (steps + 1, room) The chance of standing there.
    returns: np.ndarray  # (steps + 1, room) The chance of reaching the anchor by the reverse walk.
    sources: np.ndarray  # (steps + 1, room) The entity before, or -1 if there are several.
    ranges: np.ndarray  # (sources, 3) The positions that a step leaves from, with their edges.
    places: np.ndarray  # (nodes,) One more than the entity's position in the current step.
    is_known: np.ndarray  # (nodes,) Marks the known answers of the current query.

    @classmethod
    def over(cls, graph: Adjacency) -> Walk:
        shape = (MAX_STEPS + 1, _ROOM)
        return cls(
            np.zeros(MAX_STEPS + 1, np.int64),
            np.empty(shape, np.int32),
            np.empty(shape, np.float32),
            np.empty(shape, np.float32),
            np.empty(shape, np.int32),
            np.empty((MAX_SOURCES, 3), np.int32),
            np.zeros(graph.num_nodes, np.int16),
            np.zeros(graph.num_nodes, np.bool_),
        )


@helper
def start(walk: Walk, anchor: int) -> None:
    walk.sizes[0] = 1
    walk.entities[0, 0], walk.sources[0, 0] = anchor, -1
    walk.mass[0, 0] = walk.returns[0, 0] = 1


@helper
def step(graph: Adjacency, walk: Walk, depth: int, role: int) -> None:
    """Moves from `depth` to the next, along edges in this role."""
    skip = stride(walk.sizes[depth], MAX_SOURCES)
    num_sources = total = 0
    for position in range(0, walk.sizes[depth], skip):
        low, high = edges_of(graph, walk.entities[depth, position], role)
        if high > low:
            walk.ranges[num_sources, 0] = position
            walk.ranges[num_sources, 1], walk.ranges[num_sources, 2] = low, high
            num_sources += 1
            total += high - low
    anchor, after = walk.entities[0, 0], depth + 1
    size, left = 0, MAX_EDGES
    for index in range(num_sources):
        position, edge, high = walk.ranges[index, 0], walk.ranges[index, 1], walk.ranges[index, 2]
        source, back = walk.entities[depth, position], walk.sources[depth, position]
        # Sources share the edges evenly, so a hub is sampled and its small neighbours are not.
        gap = 1 if total <= MAX_EDGES else stride(high - edge, left // (num_sources - index))
        mass = walk.mass[depth, position] * np.float32(skip) / np.float32(high - edge)
        returns = walk.returns[depth, position]
        while edge < high:
            entity, mirror = graph.neighbours[edge], graph.mirrors[edge]
            edge += gap
            left -= 1
            if entity == anchor or entity == back:  # noqa: SIM109
                continue
            place = walk.places[entity] - 1
            part = returns / np.float32(graph.first_edge[mirror + 1] - graph.first_edge[mirror])
            if place < 0:
                walk.entities[after, size], walk.mass[after, size] = entity, mass
                walk.returns[after, size], walk.sources[after, size] = part, source
                size += 1
                walk.places[entity] = size
            else:
                walk.mass[after, place] += mass
                walk.returns[after, place] += part
                if role != ANY_ROLE or walk.sources[after, place] != source:
                    walk.sources[after, place] = -1
    for place in range(size):
        walk.places[walk.entities[after, place]] = 0
    walk.sizes[after] = size


@helper
def follow(graph: Adjacency, walk: Walk, paths: np.ndarray, row: int, resume: bool) -> int:
    """Walks one of `paths` and gives its length. `resume` reuses what it shares with the last."""
    depth = 0
    while depth < MAX_STEPS and paths[row, depth] != END:
        resume = resume and paths[row, depth] == paths[row - 1, depth]
        if walk.sizes[depth] == 0:
            walk.sizes[depth + 1] = 0
        elif not resume:
            step(graph, walk, depth, paths[row, depth])
        depth += 1
    return depth


@helper
def mark_known(graph: Adjacency, walk: Walk, anchor: int, role: int, value: bool) -> None:
    low, high = edges_of(graph, anchor, role)
    for edge in range(low, high):
        walk.is_known[graph.neighbours[edge]] = value


@helper
def unknown_mass(walk: Walk, depth: int) -> float:
    """The chance of standing on an entity that is not a known answer."""
    total = 0.0
    for place in range(walk.sizes[depth]):
        if not walk.is_known[walk.entities[depth, place]]:
            total += walk.mass[depth, place]
    return total


@kernel
def tally_rules(
    graph: Adjacency,
    hidden: Adjacency,
    first_rule: np.ndarray,
    paths: np.ndarray,
    anchors: np.ndarray,
    roles: np.ndarray,
    walk: Walk,
    is_hidden: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Counts what each rule suggests for these queries, and how much of that is a hidden fact."""
    for query in range(len(anchors)):
        anchor, role = anchors[query], roles[query]
        low, high = edges_of(hidden, anchor, role)
        for edge in range(low, high):
            is_hidden[hidden.neighbours[edge]] = True
        mark_known(graph, walk, anchor, role, True)
        start(walk, anchor)
        for rule in range(first_rule[role], first_rule[role + 1]):
            depth = follow(graph, walk, paths, rule, rule > first_rule[role])
            total = unknown_mass(walk, depth)
            if total == 0:
                continue
            cases = hits = 0
            squares = hit_mass = squared_returns = hit_returns = 0.0
            for place in range(walk.sizes[depth]):
                entity, mass = walk.entities[depth, place], walk.mass[depth, place]
                if not walk.is_known[entity]:
                    cases += 1
                    squares += mass * mass
                    squared_returns += walk.returns[depth, place] ** 2
                    if is_hidden[entity]:
                        hits += 1
                        hit_mass += mass
                        hit_returns += walk.returns[depth, place]
            tallies[rule, CASES] += cases
            tallies[rule, HITS] += hits
            tallies[rule, QUERIES] += 1
            tallies[rule, MASS] += total
            tallies[rule, HIT_MASS] += hit_mass
            tallies[rule, SQUARED_SHARES] += squares / total**2
            tallies[rule, HIT_SHARES] += hit_mass / total
            tallies[rule, SQUARED_RETURNS] += squared_returns
            tallies[rule, HIT_RETURNS] += hit_returns
        mark_known(graph, walk, anchor, role, False)
        for edge in range(low, high):
            is_hidden[hidden.neighbours[edge]] = False
