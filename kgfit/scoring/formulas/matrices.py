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
        return namespace(heads, relation).matmul(heads, _square(relation))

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
