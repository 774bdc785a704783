"""Passing messages along a plan."""

from typing import Any

from keras import ops

from kgfit.backend import Tensor


def pass_messages(x: Tensor, blocks: Tensor, plan: Any, edge_mask: Tensor, mean: bool) -> Tensor:
    size = ops.shape(plan.targets)[0]
    scale = ops.ones(ops.shape(plan.slots), x.dtype) if edge_mask is None else edge_mask
    slots = ops.segment_sum(ops.take(x, plan.sources, axis=0) * scale[:, None], plan.slots, size)
    if mean:
        total = ops.segment_sum(scale, plan.slots, size)
        slots = slots / ops.where(total > 0, total, 1)[:, None]
    _, count, rows, columns = blocks.shape
    tiles = ops.reshape(slots, (ops.shape(plan.relations)[0], -1, count, rows))
    out = ops.einsum("tsbi,tbio->tsbo", tiles, ops.take(blocks, plan.relations, axis=0))
    return ops.segment_sum(ops.reshape(out, (-1, count * columns)), plan.targets, ops.shape(x)[0])
