"""Finding the other paths that join the two ends of a fact, by searching from both."""

from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper, kernel
from kgfit.evidence.kernels.lookup import edges_of, opposite, sample_edges
from kgfit.evidence.kernels.walks import MAX_STEPS

PATHS_PER_LENGTH = 48
_LEVEL_ROOM = 1024
_DEPTH = (MAX_STEPS + 1) // 2
_MATCHES_TRIED = 4
_SCATTER = 7919  # A prime above the room of a level: its multiples visit the level in mixed order.


class Trees(NamedTuple):
    """The paths without a repeated entity that leave each end of a fact, level by level."""

    levels: np.ndarray  # (2, depth + 2) Where each level's nodes start.
    entities: np.ndarray  # (2, room)
    parents: np.ndarray  # (2, room)
    edges: np.ndarray  # (2, room) The edge from the parent.
    earlier: np.ndarray  # (room,) Chains the nodes of one level that stand on the same entity.
    latest: np.ndarray  # (nodes,) One more than the start of each entity's chain.
    sample: np.ndarray  # (level room,)

    @classmethod
    def over(cls, graph: Adjacency) -> Trees:
        room = 1 + _DEPTH * _LEVEL_ROOM
        return cls(
            np.zeros((2, _DEPTH + 2), np.int64),
            np.empty((2, room), np.int64),
            np.empty((2, room), np.int64),
            np.empty((2, room), np.int64),
            np.empty(room, np.int64),
            np.zeros(graph.num_nodes, np.int16),
            np.empty(_LEVEL_ROOM, np.int64),
        )


@helper
def _passes(trees: Trees, side: int, node: int, entity: int) -> bool:
    """Whether the path to a node holds this entity."""
    while node >= 0 and trees.entities[side, node] != entity:
        node = trees.parents[side, node]
    return node >= 0


@helper
def _grow(graph: Adjacency, trees: Trees, side: int, root: int, depth: int) -> None:
    trees.entities[side, 0], trees.parents[side, 0] = root, -1
    trees.levels[side, 1] = size = 1
    for level in range(depth):
        first, stop = trees.levels[side, level], trees.levels[side, level + 1]
        for node in range(first, stop):
            room = max((stop + _LEVEL_ROOM - size) // (stop - node), 1)
            for index in range(
                sample_edges(graph, trees.entities[side, node], trees.sample[:room])
            ):
                entity = graph.neighbours[trees.sample[index]]
                if not _passes(trees, side, node, entity):
                    trees.entities[side, size], trees.parents[side, size] = entity, node
                    trees.edges[side, size] = trees.sample[index]
                    size += 1
        trees.levels[side, level + 2] = size


@helper
def _cross(trees: Trees, near: int, far: int) -> bool:
    """Whether the two halves of a path share an entity beside the one where they meet."""
    node = trees.parents[1, far]
    while node >= 0 and not _passes(trees, 0, near, trees.entities[1, node]):
        node = trees.parents[1, node]
    return node >= 0


@helper
def _write_half(
    graph: Adjacency,
    trees: Trees,
    side: int,
    node: int,
    place: int,
    path: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Writes the roles from the meeting point to one end, and the chances of walking them."""
    while node > 0:
        group = graph.mirrors[trees.edges[side, node]]
        inward = graph.roles[group]
        outward = opposite(graph, inward)
        node = trees.parents[side, node]
        low, high = edges_of(graph, trees.entities[side, node], outward)
        chances[side] /= max(high - low, 1)
        chances[1 - side] /= graph.first_edge[group + 1] - graph.first_edge[group]
        path[place] = inward if side else outward
        place += 1 if side else -1


@kernel
def find_paths(
    graph: Adjacency, facts: np.ndarray, trees: Trees, paths: np.ndarray, chances: np.ndarray
) -> None:
    """Lists paths from each fact's head to its tail.

    Args:
        paths: `(facts, lengths, PATHS_PER_LENGTH, MAX_STEPS)`, for their roles.
        chances: `(facts, lengths, PATHS_PER_LENGTH, 2)` ones, for the chance that a random walk in
            those roles takes the path from the head, and from the tail.
    """
    max_steps = paths.shape[1]
    for fact in range(len(facts)):
        for side in range(2):
            _grow(graph, trees, side, facts[fact, 2 * side], (max_steps + 1 - side) // 2)
        for length in range(1, max_steps + 1):
            near_steps, far_steps = (length + 1) // 2, length // 2
            near_nodes = range(trees.levels[0, near_steps], trees.levels[0, near_steps + 1])
            for near in near_nodes:
                trees.earlier[near] = trees.latest[trees.entities[0, near]] - 1
                trees.latest[trees.entities[0, near]] = near + 1
            first, stop = trees.levels[1, far_steps], trees.levels[1, far_steps + 1]
            found = 0
            for index in range(stop - first):
                far = first + (fact + index * _SCATTER) % (stop - first)
                near = trees.latest[trees.entities[1, far]] - 1
                tries = max(_MATCHES_TRIED, PATHS_PER_LENGTH // (stop - first))
                while near >= 0 and tries and found < PATHS_PER_LENGTH:
                    if not _cross(trees, near, far):
                        path, chance = (
                            paths[fact, length - 1, found],
                            chances[fact, length - 1, found],
                        )
                        for side in range(2):
                            node, place = far if side else near, near_steps - 1 + side
                            _write_half(graph, trees, side, node, place, path, chance)
                        found += 1
                    near, tries = trees.earlier[near], tries - 1
            for near in near_nodes:
                trees.latest[trees.entities[0, near]] = 0
