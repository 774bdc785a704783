"""How each relation behaves in the training facts, and so which new facts would be nonsense."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kgfit.data.directions import both_ways, opposite
from kgfit.data.keys import row_keys
from kgfit.data.knowledge import FactIndex
from kgfit.inference.blocks import Chunk

# A relation is symmetric if more than this share of its facts also hold the other way.
SYMMETRIC_SHARE = 0.5


class RelationStats:
    """Which roles take one answer, and which roles may link the same two entities.

    Args:
        plausible: If false, any new fact is allowed.
    """

    def __init__(self, training: FactIndex, plausible: bool) -> None:
        self.num_relations, self._size = training.num_relations, 2 * training.num_relations
        self._plausible = plausible
        #: `(roles,)`: whether a query nearly always has one answer.
        self.is_single = training.queries.single_roles() & plausible
        self._coinciding = self._pairs_of_roles(training.facts)

    def _pairs_of_roles(self, facts: np.ndarray) -> np.ndarray:
        anchors, roles, answers = both_ways(facts, self.num_relations).T
        pairs = np.unique(row_keys(anchors, answers), return_inverse=True)[1]
        links = sparse.csr_array((np.ones(len(pairs)), (pairs, roles)), (len(pairs), self._size))
        together = (links.T @ links).tocoo()
        first, second = together.coords
        is_mirror = second == opposite(first, self.num_relations)
        is_symmetric = is_mirror & (together.data > SYMMETRIC_SHARE * together.diagonal()[first])
        return (first.astype(np.int64) * self._size + second)[(first != second) & ~is_symmetric]

    def clash(self, roles: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether a link in each role would repeat or contradict one in the other role."""
        if not self._plausible:
            return roles == others
        return ~np.isin(roles.astype(np.int64) * self._size + others, self._coinciding)

    def consistent(self, facts: np.ndarray) -> Iterator[int]:
        """The positions of those facts that agree with the ones before them that were kept."""
        answered: set[tuple[int, int]] = set()
        links: dict[tuple[int, int], list[int]] = {}
        for position, (head, relation, tail) in enumerate(facts.tolist()):
            sides = (head, relation, tail), (tail, relation + self.num_relations, head)
            queries = {(anchor, role) for anchor, role, _ in sides if self.is_single[role]}
            others = links.get((head, tail))
            if queries & answered or (
                others and self.clash(np.array(relation), np.array(others)).any()
            ):
                continue
            answered |= queries
            for anchor, role, answer in sides:
                links.setdefault((anchor, answer), []).append(role)
            yield position


class Conflicts:
    """The answers that some facts, given the relations' statistics, leave no room for."""

    def __init__(self, stats: RelationStats, known: FactIndex) -> None:
        self.stats, self.known = stats, known
        anchors, self._roles, self._answers = both_ways(known.facts, known.num_relations).T
        #: For each entity, the positions of the links that start at it.
        self._links = sparse.csr_array(
            (np.ones(len(anchors), bool), (anchors, np.arange(len(anchors)))),
            (known.num_nodes, len(anchors)),
        )

    def mark_answers(
        self, mask: np.ndarray, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray
    ) -> None:
        """Marks known answers, and entities that already have their only answer in the reverse."""
        chunk.mark(mask, *self.known.answers(anchors, roles, chunk.first, chunk.last + 1))
        rows = np.flatnonzero(self.stats.is_single[opposite(roles, self.known.num_relations)])
        distinct, positions = np.unique(roles[rows], return_inverse=True)
        mask[rows] |= self.known.queries.has_answered(distinct[:, None], chunk.ids)[positions]

    def mark_clashes(
        self, mask: np.ndarray, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray
    ) -> None:
        """Marks the entities that each anchor is linked to in a way that excludes its role."""
        rows, links = self._links[anchors].tocoo().coords
        clashes = self.stats.clash(roles[rows], self._roles[links])
        chunk.mark(mask, rows[clashes], self._answers[links[clashes]])
