"""The graph that evidence is read from."""

from typing import NamedTuple

import numpy as np

from kgfit.data.directions import both_ways
from kgfit.data.keys import row_keys
from kgfit.evidence.arrays import (
    Arrays,
    checked_ids,
    damaged,
    read_only,
    stored_ids,
    stored_offsets,
)

NUM_POPULAR = 128
_MOST_FACTS = 2**30 - 1  # Each is two edges, and edges are numbered in int32.


class Adjacency(NamedTuple):
    """Each fact as two edges, one from either end, sorted by entity, role and neighbour.

    A role is `r` towards the tails of a relation and `r + num_relations` towards its heads. The
    edges of one entity in one role are a *group*: the known answers of one query. This is a tuple
    of read-only arrays, so that compiled code can take it whole.

    >>> graph = Adjacency.of(np.array([[0, 0, 1], [0, 0, 2]]), num_nodes=3, num_relations=1)
    >>> graph.neighbours_of(0, role=0).tolist(), graph.neighbours_of(2, role=1).tolist()
    ([1, 2], [0])
    """

    first_group: np.ndarray  # (nodes + 1,) Where each entity's groups start.
    roles: np.ndarray  # (groups,)
    first_edge: np.ndarray  # (groups + 1,) Where each group's edges start.
    neighbours: np.ndarray  # (edges,)
    mirrors: np.ndarray  # (edges,) The group of the opposite edge: all who share this fact.
    popular: np.ndarray  # (roles, NUM_POPULAR) Each role's most frequent answers, then -1.
    role_groups: np.ndarray  # (roles,) The number of groups of each role.

    @classmethod
    def of(cls, facts: np.ndarray, num_nodes: int, num_relations: int) -> Adjacency:
        """The graph of these `(head, relation, tail)` ids. A repeated fact counts once."""
        facts = np.asarray(facts).reshape(-1, 3)
        if len(facts) > _MOST_FACTS:
            raise ValueError(f"Evidence takes at most {_MOST_FACTS:,} facts, not {len(facts):,}.")
        checked_ids("entities", facts[:, ::2], num_nodes)
        checked_ids("relations", facts[:, 1], num_relations)
        entities, roles, first_edge, neighbours, mirrors = _grouped(facts, num_relations)
        role_groups = np.bincount(roles, minlength=2 * num_relations)
        fields = (
            np.append(0, np.cumsum(np.bincount(entities, minlength=num_nodes))),
            roles,
            first_edge,
            neighbours,
            mirrors,
            _popular(entities, roles, np.diff(first_edge), role_groups),
            role_groups,
        )
        return cls(*map(read_only, fields))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Adjacency:
        """The graph that `arrays()` gave. Arrays that are mapped from a file stay mapped."""
        role_groups = stored_ids(arrays, "role_groups", (None,), 2**31)
        if len(role_groups) % 2:
            raise damaged("role_groups", "does not hold two roles for each relation")
        roles = stored_ids(arrays, "roles", (None,), len(role_groups))
        first_group = stored_offsets(arrays, "first_group", len(roles))
        num_nodes = len(first_group) - 1
        neighbours = stored_ids(arrays, "neighbours", (None,), num_nodes)
        first_edge = stored_offsets(arrays, "first_edge", len(neighbours))
        if len(first_edge) != len(roles) + 1 or (first_edge[1:] == first_edge[:-1]).any():
            raise damaged("first_edge", "does not give each group its edges")
        mirrors = stored_ids(arrays, "mirrors", neighbours.shape, len(roles))
        popular = stored_ids(arrays, "popular", (len(role_groups), NUM_POPULAR), num_nodes, -1)
        return cls(first_group, roles, first_edge, neighbours, mirrors, popular, role_groups)

    def arrays(self) -> dict[str, np.ndarray]:
        return self._asdict()

    @property
    def num_nodes(self) -> int:
        return len(self.first_group) - 1

    @property
    def num_relations(self) -> int:
        return len(self.role_groups) // 2

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These anchors and roles as kernels take them, if they are queries of this graph."""
        anchors = checked_ids("anchors", anchors, self.num_nodes)
        roles = checked_ids("roles", roles, len(self.role_groups))
        if anchors.ndim != 1 or anchors.shape != roles.shape:
            raise ValueError(
                "Anchors and roles must be lists of one length, but their shapes are "
                f"{anchors.shape} and {roles.shape}."
            )
        return anchors, roles

    def edge_ranges(self, anchors: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first edge of each query's known answers, and their number."""
        anchors, roles = self.queries(anchors, roles)
        low, high = self.first_group[anchors], self.first_group[anchors + 1]
        ends = np.stack([roles, roles + 1])
        first, stop = _bisect(self.roles, *np.broadcast_arrays(ends, low, high))
        return self.first_edge[first], self.first_edge[stop] - self.first_edge[first]

    def answers(self, anchors: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every known answer of these queries, as the query's position and the answer's id."""
        first, counts = self.edge_ranges(anchors, roles)
        positions = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        shifts = first - (np.cumsum(counts) - counts)
        return positions, self.neighbours[np.arange(len(positions)) + shifts[positions]]

    def holds(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Whether each of `ids`, of shape `(queries, k)`, is a known answer of its query."""
        first, counts = (column[:, None] for column in self.edge_ranges(anchors, roles))
        low, high = (np.broadcast_to(end, ids.shape) for end in (first, first + counts))
        found = _bisect(self.neighbours, ids, low, high)
        inside = found < high
        inside[inside] = self.neighbours[found[inside]] == ids[inside]
        return inside

    def neighbours_of(self, entity: int, role: int) -> np.ndarray:
        """The known answers of one query, in rising order."""
        low, high = self.first_group[entity : entity + 2].tolist()
        first, stop = (self.roles[low:high].searchsorted((role, role + 1)) + low).tolist()
        return self.neighbours[self.first_edge[first] : self.first_edge[stop]]

    def groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The anchor, role and number of answers of every query that has one."""
        anchors = np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(self.first_group))
        return anchors, self.roles, np.diff(self.first_edge)

    def popularity(self, role: int) -> np.ndarray:
        """For each entity, the number of facts in which it is an answer in this role."""
        groups = np.flatnonzero(self.roles == (role + self.num_relations) % len(self.role_groups))
        counts = np.zeros(self.num_nodes, np.int32)
        entities = np.searchsorted(self.first_group, groups, side="right") - 1
        counts[entities] = self.first_edge[groups + 1] - self.first_edge[groups]
        return counts


def _grouped(facts: np.ndarray, num_relations: int) -> tuple[np.ndarray, ...]:
    """The entity, role and first edge of each group, and the neighbour and mirror of each edge."""
    edges = both_ways(facts.astype(np.int32, copy=False), num_relations)
    order = np.argsort(row_keys(*edges.T)).astype(np.int32)
    edges = edges.take(order, axis=0)
    entities, roles, neighbours = edges.T
    opens_group = _changes(entities) | _changes(roles)
    is_new = opens_group | _changes(neighbours)
    group_of_edge = np.empty(len(edges), np.int32)
    group_of_edge[order] = np.cumsum(opens_group, dtype=np.int32) - 1
    mirrors = np.roll(group_of_edge, len(facts))[order[is_new]]
    first_edge = np.flatnonzero(np.append(opens_group[is_new], True)).astype(np.int32)
    return entities[opens_group], roles[opens_group], first_edge, neighbours[is_new], mirrors


def _changes(values: np.ndarray) -> np.ndarray:
    return np.diff(values, prepend=np.int32(-1)) != 0


def _popular(
    entities: np.ndarray, roles: np.ndarray, sizes: np.ndarray, role_groups: np.ndarray
) -> np.ndarray:
    order = np.argsort(row_keys(roles, sizes.max(initial=0) - sizes, entities))
    places = np.arange(NUM_POPULAR)
    filled = places < role_groups[:, None]
    rows = (np.cumsum(role_groups) - role_groups)[:, None] + places
    anchors = np.full(filled.shape, -1, np.int32)
    anchors[filled] = entities[order[rows[filled]]]
    # The busiest anchors of a role are the most frequent answers of its opposite.
    return np.roll(anchors, len(role_groups) // 2, axis=0)


def _bisect(
    values: np.ndarray, wanted: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """`np.searchsorted` of each wanted value in a range of its own."""
    for _ in range(int((high - low).max(initial=0)).bit_length()):
        middle = low + (high - low) // 2
        above = (low < high) & (values.take(middle, mode="clip") < wanted)
        low, high = np.where(above, middle + 1, low), np.where(above, high, middle)
    return low
