"""Formulas that score by a distance."""

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.definition import computed
from kgfit.scoring.expanded import BiasedSquare, OnHyperplane, Stretched
from kgfit.scoring.similarities import Similarity, distance, dot, euclidean, modulus
from kgfit.scoring.vectors import complex_product, conjugate, norm, unit


class TransE:
    """`-‖head + relation - tail‖ₚ`."""

    p_norm: float = 1.0
    normalize: bool = True

    @computed
    def similarity(self) -> Similarity:
        return distance(self.p_norm)

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return head + relation

    def inverse(self, relation: Tensor) -> Tensor:
        return -relation

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return tail - head

    def node_vectors(self, rows: Tensor) -> Tensor:
        return unit(rows, self.p_norm) if self.normalize else rows


class RotatE:
    """`margin - ‖head ∘ relation - tail‖`, where a relation's row holds its phases."""

    p_norm: float = 2.0
    margin: float = 1.0
    node_parts = 2
    is_complex = True

    @computed
    def similarity(self) -> Similarity:
        return euclidean if self.p_norm == 2 else modulus

    @computed
    def score_offset(self) -> float:
        return self.margin

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return complex_product(head, relation)

    def inverse(self, relation: Tensor) -> Tensor:
        return conjugate(relation)

    def relation_vectors(self, rows: Tensor) -> Tensor:
        ops = namespace(rows)
        return ops.concatenate(list(ops.cos_sin(ops.convert_to_tensor(rows))), axis=-1)


class TransH:
    """`-‖head⊥ + shift - tail⊥‖²`, where `x⊥ = x - (normal · x) normal`.

    A relation's row holds its shift, then its hyperplane's normal.
    """

    squared: bool = True
    relation_parts = 2

    @computed
    def similarity(self) -> Similarity:
        return OnHyperplane(self.squared)

    def query(self, head: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        shift, normal = namespace(relation).split(relation, 2, axis=-1)
        return head - dot(head, normal)[..., None] * normal + shift, normal

    def inverse(self, relation: Tensor) -> Tensor:
        ops = namespace(relation)
        shift, normal = ops.split(relation, 2, axis=-1)
        return ops.concatenate([-shift, normal], axis=-1)

    def relation_vectors(self, rows: Tensor) -> Tensor:
        ops = namespace(rows)
        shift, normal = ops.split(rows, 2, axis=-1)
        return ops.concatenate([shift, unit(normal, 2)], axis=-1)


class PairRE:
    """`-‖head * first - tail * second‖ₚ`, where a relation's row holds `first`, then `second`."""

    p_norm: float = 1.0
    normalize: bool = True
    relation_parts = 2

    @computed
    def similarity(self) -> Similarity:
        if self.p_norm == 2:
            return Stretched()
        return Similarity(lambda query, stretch, tail: -norm(query - tail * stretch, 1), True)

    def query(self, head: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        first, second = namespace(relation).split(relation, 2, axis=-1)
        return head * first, second

    def inverse(self, relation: Tensor) -> Tensor:
        ops = namespace(relation)
        return ops.concatenate(list(ops.split(relation, 2, axis=-1))[::-1], axis=-1)

    def node_vectors(self, rows: Tensor) -> Tensor:
        return unit(rows, 2) if self.normalize else rows


class MuRE:
    """`-‖head * stretch - (tail + shift)‖² + head's bias + tail's bias`.

    An entity's row ends with its bias as a head, and that as a tail. A relation's row holds its
    stretch, then its shift.
    """

    similarity = BiasedSquare()
    node_biases = relation_parts = 2

    def query(self, head: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        stretch, shift = namespace(relation).split(relation, 2, axis=-1)
        return head[..., :-2] * stretch - shift, head[..., -2]
