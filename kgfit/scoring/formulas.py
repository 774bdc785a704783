"""The built-in formulas. A model inherits its own, and a `Predictor` runs it without Keras."""

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.definition import computed
from kgfit.scoring.similarities import Similarity, distance, dot, euclidean, modulus
from kgfit.scoring.vectors import complex_product, conjugate, unit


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


#: By the name under which a file records its model. Each annotated attribute is a setting.
FORMULAS: dict[str, type] = {
    "kgfit>DistMult": DistMult,
    "kgfit>ComplEx": ComplEx,
    "kgfit>TransE": TransE,
    "kgfit>RotatE": RotatE,
    "kgfit>RGCN": DistMult,
}
