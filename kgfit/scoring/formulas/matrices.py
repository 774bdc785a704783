"""Formulas in which a relation is a full matrix."""

import math

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.similarities import dot


class RESCAL:
    """`head @ relation @ tail`, where a relation's row holds its matrix, row by row."""

    similarity = dot

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return self.grouped_query(head[..., None, :], relation)[..., 0, :]

    def grouped_query(self, heads: Tensor, relation: Tensor) -> Tensor:
        # `heads @ matrix`, transposed: XLA takes four times as long over that form's gradient.
        ops = namespace(heads, relation)
        columns = ops.optimization_barrier(ops.swapaxes(heads, -1, -2))
        moved = ops.matmul(ops.swapaxes(_square(relation), -1, -2), columns)
        return ops.swapaxes(ops.optimization_barrier(moved), -1, -2)

    def inverse(self, relation: Tensor) -> Tensor:
        return _flat(namespace(relation).swapaxes(_square(relation), -1, -2))

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return _flat(head[..., :, None] * tail[..., None, :])


class TuckER(RESCAL):
    """RESCAL, where a relation's row weighs the matrices of a `core` that all relations share."""

    shared_weights = ("core",)
    #: `(relation_channels, channels, channels)`.
    core: Tensor

    def relation_vectors(self, rows: Tensor) -> Tensor:
        return namespace(rows).matmul(rows, _flat(self.core))


def _square(vectors: Tensor) -> Tensor:
    side = math.isqrt(vectors.shape[-1])
    return namespace(vectors).reshape(vectors, (*vectors.shape[:-1], side, side))


def _flat(matrices: Tensor) -> Tensor:
    return namespace(matrices).reshape(matrices, (*matrices.shape[:-2], matrices.shape[-1] ** 2))
