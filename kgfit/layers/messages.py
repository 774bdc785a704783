"""From the edges that a layer is given to the messages that reach each node."""

from collections import deque
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor, is_concrete, sum_rows, take_rows
from kgfit.backend.segments import not_compiled
from kgfit.layers.checks import check_shape, on_host
from kgfit.layers.plan import MessagePlan
from kgfit.layers.traced import TracedPlan

Plan = MessagePlan | TracedPlan

_recent: deque[MessagePlan] = deque(maxlen=4)


def graph_arguments(
    edge_index: Any, edge_type: Any, num_nodes: int | None, num_relations: int
) -> dict[str, Any]:
    """A layer's graph as keywords, planned before Keras can turn arrays into traced tensors."""
    if isinstance(plan := edge_index, Plan):
        if edge_type is not None:
            raise TypeError("A MessagePlan holds its own edge types: leave edge_type out.")
        if plan.num_relations > num_relations or num_nodes not in (None, plan.num_nodes):
            raise ValueError(
                f"The plan has {plan.num_nodes} nodes and {plan.num_relations} relations, "
                f"but the layer has {num_nodes} nodes and {num_relations} relations."
            )
        return {"edge_index": plan}
    if edge_type is None:
        raise TypeError("edge_type is missing: pass edge_index and edge_type, or a MessagePlan.")
    edges = [
        ops.convert_to_tensor(ids) if isinstance(ids, keras.Variable) else ids
        for ids in (edge_index, edge_type)
    ]
    if num_nodes is not None and all(map(is_concrete, edges)):
        return {"edge_index": plan_for(edges[0], edges[1], num_nodes, num_relations)}
    return {"edge_index": edges[0], "edge_type": edges[1]}


@not_compiled
def plan_for(edge_index: Any, edge_type: Tensor, num_nodes: Any, num_relations: int) -> Plan:
    """A plan of the edges: a recent one only if its edges equal these, element for element."""
    if isinstance(edge_index, Plan):
        return edge_index
    if not all(map(is_concrete, (edge_index, edge_type, num_nodes))):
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


@not_compiled
def pass_messages(x: Tensor, blocks: Tensor, plan: Plan, edge_mask: Tensor, mean: bool) -> Tensor:
    """For each node, the sum over relations of the mean (or sum) of its unmasked messages."""
    # Half precision could not count a hub's edges, let alone add their messages.
    dtype = keras.backend.result_type(x.dtype, "float32")
    groups = plan.groups()
    if edge_mask is None:
        scale = ops.ones_like(groups, dtype)
    else:
        count = groups.shape[0]
        check_shape("edge_mask", edge_mask, (count,), f"({count},), one value for each edge")
        scale = ops.stop_gradient(ops.cast(edge_mask, dtype))
    if mean:
        totals = sum_rows(scale, groups, plan.num_edges)
        scale = ops.divide_no_nan(scale, take_rows(totals, groups))
    out = plan.propagate(ops.cast(x, dtype), ops.cast(blocks, dtype), scale)
    return ops.cast(out, x.dtype)
