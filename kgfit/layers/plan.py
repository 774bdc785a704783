"""The route of a fixed graph's messages, worked out once on the host."""

from typing import Any

import numpy as np
from keras import ops

from kgfit.backend import Tensor, take_rows
from kgfit.backend.segments import opaque, sparse_product
from kgfit.checks import whole
from kgfit.layers.checks import check_edge_shapes, check_ids, on_host
from kgfit.layers.tiles import chunk_shape, tile_size, transform


class MessagePlan:
    """A fixed graph, arranged once for `RGCNConv` and `RGCNEncoder`, which take it for the edges.

    Edges of one relation that share an end need only one product with its matrix: those into a
    node are summed before it, and those out of a node are spread after it. Each edge joins the
    larger of its two such *slots*, which leaves FB15k-237 about one product for nine edges.

    Args:
        edge_index: `(2, num_edges)`, sources above targets. It is copied.
        edge_type: `(num_edges,)`. It is copied.
        num_nodes: Node ids run below this.
        num_relations: Edge types run below this.

    >>> MessagePlan([[0, 1], [2, 2]], [0, 0], num_nodes=3, num_relations=1)
    MessagePlan(3 nodes, 1 relations, 2 edges)
    """

    def __init__(self, edge_index: Any, edge_type: Any, num_nodes: int, num_relations: int) -> None:
        self.num_nodes = whole("num_nodes", num_nodes)
        self.num_relations = whole("num_relations", num_relations)
        edge_index, edge_type = on_host(edge_index), on_host(edge_type)
        check_edge_shapes(edge_index, edge_type)
        check_ids("edge_index", edge_index, "num_nodes", num_nodes)
        check_ids("edge_type", edge_type, "num_relations", num_relations)
        self.edge_index, self.edge_type = edge_index.astype("int32"), edge_type.astype("int32")
        self.edge_index.flags.writeable = self.edge_type.flags.writeable = False
        self.num_edges = len(edge_type)
        self._arrange()

    def __repr__(self) -> str:
        sizes = f"{self.num_nodes} nodes, {self.num_relations} relations, {self.num_edges} edges"
        return f"MessagePlan({sizes})"

    def _arrange(self) -> None:
        ends = self.edge_type.astype("int64") * self.num_nodes + self.edge_index
        outgoing, incoming = (np.unique(end, return_inverse=True)[1] for end in ends)
        self._groups = incoming.astype("int32")
        spreads = _spreads(outgoing, incoming)
        keys, slots = np.unique(np.where(spreads, *ends) * 2 + spreads, return_inverse=True)
        relations, hubs = np.divmod(keys // 2, self.num_nodes)
        rows = self._lay_out(relations)

        def side(own_edges: np.ndarray, own_slots: np.ndarray, nodes: np.ndarray) -> _Links:
            """An entry for each edge whose far end is on this side, and for each hub that is."""
            return _Links(
                np.concatenate([rows[slots[own_edges]], rows[own_slots]]),
                np.concatenate([nodes[own_edges], hubs[own_slots]]),
                np.concatenate([np.flatnonzero(own_edges), np.full(own_slots.sum(), len(slots))]),
                (self._relations.size * self._tile, self.num_nodes),
            )

        self._sources = side(~spreads, keys % 2 == 1, self.edge_index[0])
        self._targets = side(spreads, keys % 2 == 0, self.edge_index[1])

    def _lay_out(self, relations: np.ndarray) -> np.ndarray:
        """Pad the slots, whose `relations` ascend, to tiles, and return the row of each."""
        counts = np.bincount(relations, minlength=self.num_relations)
        self._tile = tile_size(len(relations), self.num_relations)
        padding = -counts % self._tile
        rows = np.arange(len(relations)) + (np.cumsum(padding) - padding)[relations]
        shape = chunk_shape(int((counts + padding).sum()) // self._tile, self._tile)
        self._relations = np.zeros(shape, "int32")
        self._relations.flat[rows // self._tile] = relations
        return rows

    def groups(self) -> Tensor:
        """For each edge, an id below `num_edges` that stands for its relation and target."""
        return opaque(self._groups)

    def propagate(self, x: Tensor, blocks: Tensor, scale: Tensor) -> Tensor:
        """For each node, the sum over its incoming edges of `scale * x[source] @ W[relation]`."""
        scale = ops.pad(scale, [(0, 1)], constant_values=1)
        collect, collect_transposed = self._sources.matrices(scale)
        deliver_transposed, deliver = self._targets.matrices(scale)
        slots = sparse_product(collect, collect_transposed, x)
        slots = transform(slots, blocks, opaque(self._relations), self._tile)
        return sparse_product(deliver, deliver_transposed, slots)


def _spreads(outgoing: np.ndarray, incoming: np.ndarray) -> np.ndarray:
    """Which edges join the slot at their source: a greedy vertex cover of each relation."""
    spreads = np.bincount(outgoing)[outgoing] > np.bincount(incoming)[incoming]
    # An edge rides for free in a slot that other edges need anyway.
    spreads &= ~np.isin(incoming, incoming[~spreads], kind="table")
    return np.isin(outgoing, outgoing[spreads], kind="table")


class _Links:
    """A sparse slots × nodes matrix, each of whose entries is the scale of an edge."""

    def __init__(
        self, slots: np.ndarray, nodes: np.ndarray, edges: np.ndarray, shape: tuple[int, int]
    ) -> None:
        self._layouts = []
        for rows, columns, count in ((slots, nodes, shape[0]), (nodes, slots, shape[1])):
            order = np.argsort(rows * np.int64(max(shape)) + columns)
            offsets = np.cumsum(np.bincount(rows + 1, minlength=count + 1))
            self._layouts.append(
                [a.astype("int32") for a in (edges[order], columns[order], offsets)]
            )

    def matrices(self, scale: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """The matrix and its transpose, as `sparse_product` takes them."""
        return [
            (take_rows(scale, opaque(edges)), opaque(columns), opaque(offsets))
            for edges, columns, offsets in self._layouts
        ]
