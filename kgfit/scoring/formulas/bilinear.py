"""Formulas that multiply channel by channel, and score by a dot product."""

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.similarities import dot
from kgfit.scoring.vectors import complex_product, conjugate, root


class DistMult:
    """`sum(head * relation * tail)`."""

    similarity = dot

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return head * relation

    def inverse(self, relation: Tensor) -> Tensor:
        return relation

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return head * tail


class ComplEx:
    """`Re(sum(head * relation * conj(tail)))`."""

    similarity = dot
    node_parts = relation_parts = 2
    is_complex = True

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return complex_product(head, relation)

    def inverse(self, relation: Tensor) -> Tensor:
        return conjugate(relation)

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return complex_product(conjugate(head), tail)


class SimplE:
    """`(sum(head₁ * forward * tail₂) + sum(tail₁ * backward * head₂)) / 2`.

    An entity's row holds its vector as a head (₁), then that as a tail (₂).
    """

    similarity = dot
    node_parts = relation_parts = 2

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return _swapped(head * relation) / 2

    def inverse(self, relation: Tensor) -> Tensor:
        return _swapped(relation)

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return head * _swapped(tail) / 2


class QuatE:
    """`(head ⊗ relation / |relation|) · tail`. A row holds all real parts, then all i, j and k."""

    normalize: bool = True
    similarity = dot
    node_parts = relation_parts = 4

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return _hamilton_product(head, relation)

    def inverse(self, relation: Tensor) -> Tensor:
        return _quaternion_conjugate(relation)

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return _hamilton_product(_quaternion_conjugate(head), tail)

    def relation_vectors(self, rows: Tensor) -> Tensor:
        if not self.normalize:
            return rows
        ops = namespace(rows)
        moduli = root(sum(part * part for part in ops.split(rows, 4, axis=-1)))
        return rows / ops.concatenate([moduli] * 4, axis=-1)


def _swapped(vectors: Tensor) -> Tensor:
    ops = namespace(vectors)
    first, second = ops.split(vectors, 2, axis=-1)
    return ops.concatenate([second, first], axis=-1)


def _hamilton_product(left: Tensor, right: Tensor) -> Tensor:
    ops = namespace(left, right)
    (a, b, c, d), (p, q, u, v) = ops.split(left, 4, axis=-1), ops.split(right, 4, axis=-1)
    parts = [
        a * p - b * q - c * u - d * v,
        a * q + b * p + c * v - d * u,
        a * u - b * v + c * p + d * q,
        a * v + b * u - c * q + d * p,
    ]
    return ops.concatenate(parts, axis=-1)


def _quaternion_conjugate(vectors: Tensor) -> Tensor:
    ops = namespace(vectors)
    real, *imaginary = ops.split(vectors, 4, axis=-1)
    return ops.concatenate([real, *(-part for part in imaginary)], axis=-1)
