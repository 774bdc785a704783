"""Models that score by a dot product."""

from typing import Any, ClassVar

from kgfit import checks
from kgfit.models.model import KGEModel
from kgfit.scoring import formulas
from kgfit.scoring.definition import computed
from kgfit.training.recipe import Recipe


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


class SimplE(formulas.SimplE, KGEModel):
    """Two vectors an entity: `score = (sum(head₁ * r * tail₂) + sum(tail₁ * r⁻¹ * head₂)) / 2`.

    The arguments are `KGEModel`'s. The classic loss is BCE. From Kazemi and Poole 2018, "SimplE
    Embedding for Link Prediction in Knowledge Graphs".

    >>> tuple(SimplE(num_nodes=5, num_relations=2, hidden_channels=8).node_emb.embeddings.shape)
    (5, 16)
    """

    classic_loss = "bce"

    def default_recipe(self, loss: Any) -> Recipe:
        # Undoing the formula's half lets the weights of N3 that suit the others suit it too.
        return super().default_recipe(loss).replace(scale=2.0)


class QuatE(formulas.QuatE, KGEModel):
    """Relations as rotations of quaternions: `score = (head ⊗ relation / |relation|) · tail`.

    A channel is four reals. The classic loss is BCE. From Zhang et al. 2019, "Quaternion Knowledge
    Graph Embeddings".

    Args:
        normalize: Whether a relation's quaternions have modulus one; `from_graph` turns it off.
        The others are `KGEModel`'s.

    >>> tuple(QuatE(num_nodes=5, num_relations=2, hidden_channels=8).node_emb.embeddings.shape)
    (5, 32)
    """

    classic_loss = "bce"
    graph_defaults: ClassVar = {"reciprocal": True, "normalize": False}

    def __init__(self, *args: Any, normalize: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.normalize = checks.flag("normalize", normalize)
