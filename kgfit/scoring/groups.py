"""Queries in groups that share a role, so that a large relation is read once for each group."""

import math
from typing import NamedTuple, Self

from kgfit.scoring.arrays import Tensor, namespace

# Reading a relation's matrix takes about as long as multiplying so many vectors by it.
_READING_COST = 32


class Groups(NamedTuple):
    """Groups of one size, as a compiler needs. Other queries fill up the last group of a role."""

    #: `(groups,)`.
    roles: Tensor
    #: `(groups, size)`: the queries in each group.
    members: Tensor
    #: `(queries,)`: where each query stands among all `members`.
    places: Tensor

    @classmethod
    def of(cls, roles: Tensor, num_roles: int) -> Self | None:
        """The groups of queries with these roles `(n,)`, or `None` if they would save nothing."""
        ops, count = namespace(roles), roles.shape[0]
        if count is None or count < 2 * num_roles:
            return None
        size = min(2 ** round(math.log2(_READING_COST * count / num_roles) / 2), count)
        groups = ops.arange((count + num_roles * (size - 1)) // size, dtype="int32")
        take, whole = ops.take_rows, lambda tensor: ops.cast(tensor, "int32")

        order = whole(ops.argsort(roles))
        all_roles = ops.arange(num_roles + 1, dtype="int32")
        starts = whole(ops.searchsorted(whole(take(roles, order)), all_roles))
        needed = (starts[1:] - starts[:-1] + size - 1) // size
        ends = whole(ops.cumsum(needed))
        # How far the filling moves each role's queries from their places in `order`.
        moves = (ends - needed) * size - starts[:-1]
        owners = ops.minimum(whole(ops.searchsorted(ends, groups, side="right")), num_roles - 1)
        sources = (groups * size - take(moves, owners))[:, None] + ops.arange(size, dtype="int32")
        members = take(order, ops.reshape(ops.minimum(sources, count - 1), (-1,)))
        places = whole(ops.argsort(order)) + take(moves, roles)
        return cls(
            *map(ops.optimization_barrier, (owners, ops.reshape(members, (-1, size)), places))
        )

    def gather(self, vectors: Tensor) -> Tensor:
        """One vector a query, as `(groups, size, channels)`."""
        ops = namespace(vectors)
        rows = ops.take_rows(vectors, ops.reshape(self.members, (-1,)))
        return ops.reshape(rows, (*self.members.shape, vectors.shape[-1]))

    def scatter(self, vectors: Tensor) -> Tensor:
        """Undoes `gather`."""
        ops = namespace(vectors)
        return ops.take_rows(ops.reshape(vectors, (-1, vectors.shape[-1])), self.places)
