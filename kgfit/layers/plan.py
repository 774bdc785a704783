"""The order in which a graph's messages are passed, worked out once."""

from collections import deque
from typing import Any

import numpy as np
from keras import ops

from kgfit.backend import Tensor, is_concrete
from kgfit.layers.checks import check_counts, check_edge_shapes, check_ids, on_host


class MessagePlan:
    """A fixed graph, arranged for `RGCNConv` and `RGCNEncoder`."""

    def __init__(self, edge_index: Any, edge_type: Any, num_nodes: int, num_relations: int) -> None:
        check_counts(num_nodes=num_nodes, num_relations=num_relations)
        edge_index, edge_type = on_host(edge_index), on_host(edge_type)
        check_edge_shapes(edge_index, edge_type)
        check_ids("edge_index", edge_index, "num_nodes", num_nodes)
        check_ids("edge_type", edge_type, "num_relations", num_relations)
        self.edge_index, self.edge_type = edge_index.astype("int32"), edge_type.astype("int32")
        self.num_nodes, self.num_relations = num_nodes, num_relations
        self.num_edges = len(edge_type)
        keys, slots = np.unique(
            self.edge_type.astype("int64") * num_nodes + self.edge_index[1], return_inverse=True
        )
        relations, targets = np.divmod(keys, num_nodes)
        tile = 128
        counts = np.bincount(relations, minlength=num_relations)
        tiles = np.maximum(-(-counts // tile), 1)
        padding = tiles * tile - counts
        places = np.arange(len(keys)) + (np.cumsum(padding) - padding)[relations]
        self.sources = self.edge_index[0]
        self.slots = places[slots].astype("int32")
        self.relations = np.repeat(np.arange(num_relations, dtype="int32"), tiles)
        self.targets = np.zeros(tiles.sum() * tile, "int32")
        self.targets[places] = targets


class TracedPlan:
    def __init__(self, edge_index: Any, edge_type: Any, num_nodes: int, num_relations: int) -> None:
        self.num_nodes, self.num_relations = num_nodes, num_relations
        self.num_edges = edge_type.shape[0]
        source, target = ops.unstack(ops.cast(edge_index, "int32"), 2)
        edge_type = ops.cast(edge_type, "int32")
        order = ops.argsort(target)
        order = ops.take(order, ops.argsort(ops.take(edge_type, order)))
        relation, target = ops.take(edge_type, order), ops.take(target, order)
        size = ops.shape(edge_type)[0]
        first = (relation != ops.roll(relation, 1)) | (target != ops.roll(target, 1))
        first = ops.cast(first | (ops.arange(size) == 0), "int32")
        tile = 64
        counts = ops.segment_sum(first, relation, num_relations)
        padding = -counts % tile
        places = ops.cumsum(first) - 1 + ops.take(ops.cumsum(padding) - padding, relation)
        tiles = size // tile + num_relations
        self.sources = source
        self.slots = ops.segment_sum(places, order, size)
        self.targets = ops.segment_sum(target * first, places, tiles * tile)
        self.relations = ops.segment_sum(relation * first, places, tiles * tile)[::tile]


_recent: deque[MessagePlan] = deque(maxlen=4)


def plan_for(edge_index: Tensor, edge_type: Tensor, num_nodes: Any, num_relations: int) -> Any:
    """A plan of these edges: a recent one if its edges are equal, element for element."""
    if not (is_concrete(edge_index) and is_concrete(edge_type) and is_concrete(num_nodes)):
        check_edge_shapes(edge_index, edge_type)
        return TracedPlan(edge_index, edge_type, num_nodes, num_relations)
    edge_index, edge_type = on_host(edge_index), on_host(edge_type)
    for plan in tuple(_recent):
        if (
            (plan.num_nodes, plan.num_relations) == (num_nodes, num_relations)
            and np.array_equal(plan.edge_type, edge_type)
            and np.array_equal(plan.edge_index, edge_index)
        ):
            return plan
    plan = MessagePlan(edge_index, edge_type, num_nodes, num_relations)
    _recent.appendleft(plan)
    return plan


def graph_arguments(
    edge_index: Any, edge_type: Any, num_nodes: int | None, num_relations: int
) -> dict[str, Any]:
    """A layer's graph as keywords, planned before Keras can turn arrays into traced tensors."""
    if isinstance(edge_index, MessagePlan | TracedPlan):
        plan = edge_index
        if edge_type is not None:
            raise TypeError("A MessagePlan holds its own edge types: leave edge_type out.")
        if plan.num_relations > num_relations or num_nodes not in (None, plan.num_nodes):
            raise ValueError(
                f"The plan has {plan.num_nodes} nodes and {plan.num_relations} relations, "
                f"but the layer was given {num_nodes} nodes and has {num_relations} relations."
            )
        return {"edge_index": plan}
    if edge_type is None:
        raise TypeError("edge_type is missing: pass edge_index and edge_type, or a MessagePlan.")
    if num_nodes is not None and is_concrete(edge_index) and is_concrete(edge_type):
        return {"edge_index": plan_for(edge_index, edge_type, num_nodes, num_relations)}
    return {"edge_index": edge_index, "edge_type": edge_type}
