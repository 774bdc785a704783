"""Carrying weights over to a larger model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kgfit import backend


class Layout(NamedTuple):
    """Where each index of an old weight stands in the grown one, axis by axis."""

    positions: list[np.ndarray]
    shape: tuple[int, ...]

    @classmethod
    def between(cls, weights: Sequence[Any], nodes: Sequence[int], relations: Sequence[int]) -> Any:
        """The layout of a weight, from itself, itself with more entities, and with more of both.

        An axis that grows is a run of blocks, each with one index an entity, or one a relation:
        relations and then their inverses are two blocks.

        Args:
            nodes, relations: The counts before and after.
        """
        old, wider, grown = (tuple(weight.shape) for weight in weights)
        positions = []
        for size, middle, final in zip(old, wider, grown, strict=True):
            before, after = nodes if middle != size else relations if final != size else (1, 1)
            if size % before or final != size // before * after:
                raise ValueError(
                    f"Cannot extend the weight {weights[0].path}: the shape {old} would become "
                    f"{grown}, which is not a row for each entity or for each relation."
                )
            block, index = np.divmod(np.arange(size), before)
            positions.append(block * after + index)
        return cls(positions, grown)

    def carry(self, old: Any, grown: Any) -> None:
        """Writes the old variable's values into the grown one."""
        values = backend.host_buffer(self.shape, grown.dtype)
        values[...] = backend.to_numpy(grown)
        values[self._old] = backend.to_numpy(old)
        grown.assign(values)

    def is_old(self) -> np.ndarray:
        """Booleans that broadcast to the grown weight."""
        mask = np.ones((1,) * len(self.shape), bool)
        for axis, (positions, size) in enumerate(zip(self.positions, self.shape, strict=True)):
            if axis == 0 or len(positions) < size:
                shape = [size if other == axis else 1 for other in range(mask.ndim)]
                mask = mask & np.isin(np.arange(size), positions).reshape(shape)
        return mask

    @property
    def _old(self) -> tuple[Any, ...]:
        if all(len(p) == n for p, n in zip(self.positions[1:], self.shape[1:], strict=True)):
            return tuple(self.positions[:1])  # Whole rows copy several times faster.
        return np.ix_(*self.positions)
