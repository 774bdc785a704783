"""How each relation behaves in the training facts, and so which new facts would be nonsense."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kgfit.data.directions import both_ways, opposite
from kgfit.data.keys import row_keys
from kgfit.data.knowledge import FactIndex
from kgfit.prediction.rules import Cast, Rules
from kgfit.ranking.blocks import Chunk

# A role has one answer if this share of its queries do, and a relation is symmetric if more than
# this share of its facts also hold the other way.
SINGLE_SHARE, SYMMETRIC_SHARE = 0.9, 0.5


class Habits:
    """Which roles take one answer, and which roles may link the same two entities.

    Args:
        plausible: If false, any new fact is allowed.
    """

    def __init__(self, rules: Rules, plausible: bool) -> None:
        cast, self._plausible = rules.cast, plausible
        self.num_relations, self._size = rules.num_relations, 2 * rules.num_relations
        singles = np.bincount(cast.roles, cast.counts == 1, self._size)
        queries = np.bincount(cast.roles, minlength=self._size)
        #: `(roles,)`: whether a query nearly always has one answer.
        self.is_single = (singles >= SINGLE_SHARE * queries) & plausible
        self._coinciding = self._pairs_of_roles(rules.training.facts)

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


class Settled:
    """The answers that some facts, given the relations' habits, leave no room for."""

    def __init__(self, habits: Habits, known: FactIndex) -> None:
        self.habits, self.known, self._cast = habits, known, Cast(known)
        anchors, self._roles, self._answers = both_ways(known.facts, known.num_relations).T
        #: For each entity, the positions of the links that start at it.
        self._links = sparse.csr_array(
            (np.ones(len(anchors), bool), (anchors, np.arange(len(anchors)))),
            (known.num_nodes, len(anchors)),
        )

    def hide_answers(
        self, hidden: np.ndarray, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray
    ) -> None:
        """Marks known answers, and entities that already have their only answer in the reverse."""
        chunk.hide(hidden, *self.known.answers(anchors, roles, chunk.first, chunk.last + 1))
        rows = np.flatnonzero(self.habits.is_single[opposite(roles, self.known.num_relations)])
        hidden[rows] |= self._cast.plays(chunk, roles[rows])

    def hide_clashes(
        self, hidden: np.ndarray, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray
    ) -> None:
        """Marks the entities that each anchor is linked to in a way that excludes its role."""
        rows, links = self._links[anchors].tocoo().coords
        clashes = self.habits.clash(roles[rows], self._roles[links])
        chunk.hide(hidden, rows[clashes], self._answers[links[clashes]])
