"""Models that score by a dot product."""

from typing import Any

from kgfit.backend import Tensor
from kgfit.models.model import KGEModel
from kgfit.scoring import complex_product, conjugate, distmult_query, dot


class DistMult(KGEModel):
    """Relations as diagonal matrices: `score = sum(head * relation * tail)`.

    The arguments are `KGEModel`'s. The classic loss is margin ranking. From Yang et al. 2015,
    "Embedding Entities and Relations for Learning and Inference in Knowledge Bases".

    >>> tuple(DistMult(num_nodes=5, num_relations=2, hidden_channels=8)([0], [1], [2]).shape)
    (1,)
    """

    similarity = dot

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float | None = None,
        sparse: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, sparse, margin=margin, **kwargs)

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return distmult_query(head, relation)

    def inverse(self, relation: Tensor) -> Tensor:
        return relation

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return distmult_query(head, tail)


class ComplEx(KGEModel):
    """DistMult over complex numbers: `score = Re(sum(head * relation * conj(tail)))`.

    The arguments are `KGEModel`'s. The classic loss is BCE, or margin ranking where a `margin` is
    given. From Trouillon et al. 2016, "Complex Embeddings for Simple Link Prediction".

    >>> tuple(ComplEx(num_nodes=5, num_relations=2, hidden_channels=8).node_emb.embeddings.shape)
    (5, 16)
    """

    similarity = dot
    node_parts = relation_parts = 2
    is_complex = True

    @property
    def classic_loss(self) -> str:  # type: ignore[override]
        return "margin" if self.has_margin else "bce"

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return complex_product(head, relation)

    def inverse(self, relation: Tensor) -> Tensor:
        return conjugate(relation)

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        return complex_product(conjugate(head), tail)
