"""Sparse and tiled products on torch."""

from collections.abc import Callable
from typing import Any

import keras
import torch

opaque = keras.ops.convert_to_tensor
not_compiled = torch.compiler.disable


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Any, transposed: Any, dense: Any) -> Any:
        context.swapped = transposed, matrix
        values, columns, offsets = matrix
        return torch.nn.functional.embedding_bag(
            columns,
            dense.detach().contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )

    @staticmethod
    def backward(context: Any, upstream: Any) -> Any:
        return None, None, sparse_product(*context.swapped, upstream)


sparse_product = _SparseProduct.apply


def map_chunks(function: Callable[..., Any], table: Any, ids: Any, *arrays: Any) -> Any:
    rows = table.index_select(0, ids.flatten()).unflatten(0, ids.shape)
    return torch.stack([function(*chunk) for chunk in zip(rows, *arrays, strict=True)])
