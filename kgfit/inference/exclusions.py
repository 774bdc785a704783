"""The answers that are left out for each query."""

from typing import NamedTuple

import numpy as np

from kgfit.data.knowledge import FactIndex, QueryIndex
from kgfit.inference.blocks import Chunk
from kgfit.inference.constraints import Constraints


class Exclusions(NamedTuple):
    """Each part that is given leaves more out.

    Attributes:
        known: Leaves out the answers in these facts.
        constraints: Leaves out loops and entities of the wrong kind.
        seen: Leaves out the entities that were never seen in the query's role.
        anchors: Leaves out each query's own entity.
    """

    known: FactIndex | None = None
    constraints: Constraints | None = None
    seen: QueryIndex | None = None
    anchors: bool = False

    def mask(self, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Booleans `(queries, width)`, true for what is left out of a chunk."""
        mask = chunk.mask(len(anchors))
        if self.known is not None:
            chunk.mark(mask, *self.known.answers(anchors, roles, chunk.first, chunk.last + 1))
        if self.anchors or self.constraints is not None:
            rows = np.flatnonzero(~self._may_loop(roles))
            chunk.mark(mask, rows, anchors[rows])
        if self.seen is not None or self.constraints is not None:
            distinct, positions = np.unique(roles, return_inverse=True)
            if self.constraints is not None and not self.constraints.takes[distinct].all():
                mask |= self.constraints.misfit_table(distinct, chunk.ids)[positions]
            if self.seen is not None:
                mask |= ~self.seen.has_answered(distinct[:, None], chunk.ids)[positions]
        return mask

    def of_lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The same for each query's own candidates `(queries, k)`."""
        anchors, roles = anchors[:, None], roles[:, None]
        mask = (ids == anchors) & ~self._may_loop(roles)
        if self.constraints is not None:
            mask |= self.constraints.misfits(roles, ids)
        if self.seen is not None:
            mask |= ~self.seen.has_answered(roles, ids)
        return mask if self.known is None else mask | self.known.has_answers(anchors, roles, ids)

    def of_one(self, anchor: int, role: int, num_nodes: int) -> np.ndarray:
        """The same `(num_nodes,)` for one query against all entities, in a few microseconds."""
        constraints = self.constraints
        mask = constraints.misfit_table(role) if constraints else np.zeros(num_nodes, bool)
        if self.seen is not None:
            mask |= ~self.seen.has_answered(np.array(role), np.arange(num_nodes))
        if not self._may_loop(np.int32(role)):
            mask[anchor] = True
        if self.known is not None:
            mask[self.known.answers_of(anchor, role)] = True
        return mask

    def _may_loop(self, roles: np.ndarray | np.integer) -> np.ndarray:
        if self.anchors or self.constraints is None:
            return np.full(roles.shape, not self.anchors)
        return self.constraints.loops[roles % len(self.constraints.loops)]
