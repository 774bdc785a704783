"""Models that score by a dot product."""

from typing import Any

from kgfit.models.model import KGEModel
from kgfit.scoring import formulas
from kgfit.scoring.definition import computed


class DistMult(formulas.DistMult, KGEModel):
    """Relations as diagonal matrices: `score = sum(head * relation * tail)`.

    The arguments are `KGEModel`'s. The classic loss is margin ranking. From Yang et al. 2015,
    "Embedding Entities and Relations for Learning and Inference in Knowledge Bases".

    >>> tuple(DistMult(num_nodes=5, num_relations=2, hidden_channels=8)([0], [1], [2]).shape)
    (1,)
    """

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


class ComplEx(formulas.ComplEx, KGEModel):
    """DistMult over complex numbers: `score = Re(sum(head * relation * conj(tail)))`.

    The arguments are `KGEModel`'s. The classic loss is BCE, or margin ranking where a `margin` is
    given. From Trouillon et al. 2016, "Complex Embeddings for Simple Link Prediction".

    >>> tuple(ComplEx(num_nodes=5, num_relations=2, hidden_channels=8).node_emb.embeddings.shape)
    (5, 16)
    """

    @computed
    def classic_loss(self) -> str:
        return "margin" if self.has_margin else "bce"
