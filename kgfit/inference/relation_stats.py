"""How each relation behaves in the known facts, and so which new facts would be nonsense."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kgfit.data.directions import both_ways, opposite
from kgfit.data.keys import row_keys
from kgfit.data.knowledge import FactIndex

# A relation is symmetric if more than this share of its facts also hold the other way.
SYMMETRIC_SHARE = 0.5
# Two relations are inverses if more than this share of each one's facts are the other's, turned.
_INVERSE_SHARE = 0.75


class RelationStats:
    """Which roles take one answer, and which roles may link the same two entities.

    Args:
        plausible: If false, any new fact is allowed.
    """

    def __init__(self, facts: FactIndex, plausible: bool) -> None:
        self.num_relations, self._size = facts.num_relations, 2 * facts.num_relations
        self._plausible = plausible
        #: `(roles,)`: whether a query nearly always has one answer.
        self.is_single = facts.queries.single_roles() & plausible
        anchors, roles, answers = both_ways(facts.facts, self.num_relations).T
        pairs = np.unique(row_keys(anchors, answers), return_inverse=True)[1]
        links = sparse.csr_array((np.ones(len(pairs)), (pairs, roles)), (len(pairs), self._size))
        together = (links.T @ links).tocoo()
        (first, second), sizes = together.coords, together.diagonal()
        shares = together.data / np.maximum(sizes[first], sizes[second])
        is_own = second == opposite(first, self.num_relations)
        is_turned = (first < self.num_relations) != (second < self.num_relations)
        is_mirror = is_turned & (shares > np.where(is_own, SYMMETRIC_SHARE, _INVERSE_SHARE))
        keys = first.astype(np.int64) * self._size + second
        self._coinciding = keys[(first != second) & ~(is_mirror & is_own)]
        self._mirrors = set(keys[is_mirror].tolist())

    def clash(self, roles: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether a link in each role would repeat or contradict one in the other role."""
        if not self._plausible:
            return roles == others
        return ~np.isin(roles.astype(np.int64) * self._size + others, self._coinciding)

    def consistent(self, facts: np.ndarray) -> Iterator[int]:
        """The positions of those facts that agree with, and do not mirror, the kept ones before."""
        answered: set[tuple[int, int]] = set()
        links: dict[tuple[int, int], list[int]] = {}
        for position, (head, relation, tail) in enumerate(facts.tolist()):
            sides = (head, relation, tail), (tail, relation + self.num_relations, head)
            queries = {(anchor, role) for anchor, role, _ in sides if self.is_single[role]}
            others = links.get((head, tail))
            if queries & answered or (others and self._is_covered(relation, others)):
                continue
            answered |= queries
            for anchor, role, answer in sides:
                links.setdefault((anchor, answer), []).append(role)
            yield position

    def _is_covered(self, relation: int, others: list[int]) -> bool:
        if any(relation * self._size + other in self._mirrors for other in others):
            return True
        return bool(self.clash(np.array(relation), np.array(others)).any())


class Conflicts:
    """The facts that the `known` ones, given the relations' statistics, leave no room for."""

    def __init__(self, stats: RelationStats, known: FactIndex) -> None:
        self.stats, self.known = stats, known
        anchors, roles, answers = both_ways(known.facts, known.num_relations).T
        order = np.argsort(pairs := self._pairs(anchors, answers))
        self._linked_pairs, self._roles = pairs[order], roles[order]

    def is_full(self, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Whether each query takes one answer, and has it."""
        return self.stats.is_single[roles] & (self.known.queries.positions(anchors, roles) >= 0)

    def rules_out(self, facts: np.ndarray) -> np.ndarray:
        """Whether each fact is known, is a second answer, or clashes with its pair's links."""
        heads, relations, tails = facts.T
        is_out = self.is_full(heads, relations)
        is_out |= self.is_full(tails, relations + self.known.num_relations)
        pairs = self._pairs(heads, tails)
        first, stop = (np.searchsorted(self._linked_pairs, pairs + more) for more in (0, 1))
        counts = stop - first
        rows = np.repeat(np.arange(len(facts)), counts)
        links = np.arange(len(rows)) + np.repeat(stop - np.cumsum(counts), counts)
        is_out[rows[self.stats.clash(relations[rows], self._roles[links])]] = True
        return is_out

    def _pairs(self, anchors: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return anchors.astype(np.int64) * self.known.num_nodes + answers
