"""Which relations an entity is likely to have, judged by the roles that it plays."""

import numpy as np
from scipy import sparse

from kgfit.evidence import Adjacency


class Propensities:
    """How often the entities that play one role are also the head of a relation."""

    def __init__(self, graph: Adjacency) -> None:
        size = graph.num_nodes, 2 * graph.num_relations
        ones = np.ones(len(graph.roles), np.float32)
        #: `(entities, roles)`: 1 where the entity is the anchor of a fact in that role.
        self._plays = sparse.csr_array((ones, graph.roles, graph.first_group), size)
        self._players = sparse.csr_array(self._plays.T)
        together = self._players[: graph.num_relations] @ self._plays
        #: `(relations, roles)`: the share of a role's players that are heads of the relation.
        self._shares = sparse.csr_array(together.multiply(1 / (graph.role_groups + 1.0)))
        self._num_roles = np.maximum(np.diff(graph.first_group), 1)

    def of(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """The entities that may be its head, each with the mean square of its roles' shares."""
        shares = self._shares[[relation]]
        sums = sparse.csr_array(shares.power(2) @ self._players)
        return sums.indices, sums.data / self._num_roles[sums.indices]
