"""The route of messages along edges that only the compiled program sees."""

from typing import Any

from keras import ops

from kgfit.backend import Tensor, sum_rows, take_rows
from kgfit.layers.checks import check_edge_shapes
from kgfit.layers.tiles import chunk_shape, tile_size, transform

_TILE_FOR_UNKNOWN_SIZE = 32


class TracedPlan:
    """What `MessagePlan` does, in tensor operations. Shapes are fixed, so each edge has a row."""

    def __init__(
        self, edge_index: Tensor, edge_type: Tensor, num_nodes: Any, num_relations: int
    ) -> None:
        check_edge_shapes(edge_index, edge_type)
        for name, ids in (("edge_index", edge_index), ("edge_type", edge_type)):
            if "int" not in (dtype := ops.dtype(ids)):
                raise TypeError(f"{name} must hold integer ids, but its dtype is {dtype}.")
        self.num_nodes, self.num_relations = num_nodes, num_relations
        self.num_edges = count = ops.shape(edge_type)[0]
        edge_index, edge_type = ops.cast(edge_index, "int32"), ops.cast(edge_type, "int32")
        self._is_valid = _all_below(edge_index, num_nodes) & _all_below(edge_type, num_relations)
        sources, targets = ops.unstack(ops.clip(edge_index, 0, num_nodes - 1), 2)
        edge_type = ops.clip(edge_type, 0, num_relations - 1)

        # Two stable sorts, since one key for relation and target could overflow 32 bits.
        order = ops.argsort(targets)
        order = ops.take(order, ops.argsort(ops.take(edge_type, order)))
        ranks = sum_rows(ops.arange(count, dtype="int32"), order, count)
        keys = ops.take(ops.stack([edge_type, targets]), order, axis=1)
        starts = ops.cast(ops.any(keys != ops.roll(keys, 1, axis=1), axis=0), "int32")
        self._groups = ops.take(ops.cumsum(starts) - starts[:1], ranks)

        known = isinstance(count, int)
        self._tile = tile_size(count, num_relations) if known else _TILE_FOR_UNKNOWN_SIZE
        padding = -sum_rows(ops.ones_like(edge_type), edge_type, num_relations) % self._tile
        self._rows = ranks + ops.take(ops.cumsum(padding) - padding, edge_type)
        shape = chunk_shape(count // self._tile + num_relations, self._tile)
        self._num_rows = shape[0] * shape[1] * self._tile
        self._sources, self._targets = self._by_row(sources), self._by_row(targets)
        self._relations = ops.reshape(self._by_row(edge_type)[:: self._tile], shape)

    def _by_row(self, values: Tensor) -> Tensor:
        return sum_rows(values, self._rows, self._num_rows)

    def groups(self) -> Tensor:
        return self._groups

    def propagate(self, x: Tensor, blocks: Tensor, scale: Tensor) -> Tensor:
        rows = take_rows(x, self._sources) * self._by_row(scale)[:, None]
        rows = transform(rows, blocks, self._relations, self._tile)
        out = sum_rows(rows, self._targets, self.num_nodes)
        # A compiled program cannot raise, and a bad id must not pass for a result.
        return out + ops.cast(ops.where(self._is_valid, 0.0, float("nan")), out.dtype)


def _all_below(ids: Tensor, count: Any) -> Tensor:
    return ops.all((ids >= 0) & (ids < count))
