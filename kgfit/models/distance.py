"""Models that score by a distance."""

import math
from typing import Any, ClassVar

import numpy as np

from kgfit import checks
from kgfit.backend.state import ModelState
from kgfit.models.model import KGEModel
from kgfit.regularizers import DURA
from kgfit.scoring import formulas
from kgfit.training.recipe import Recipe, penalty_weight


class TransE(formulas.TransE, KGEModel):
    """Relations as translations: `score = -‖head + relation - tail‖ₚ`.

    The classic loss is margin ranking. From Bordes et al. 2013, "Translating Embeddings for
    Modeling Multi-relational Data".

    Args:
        p_norm: The norm's `p`; `from_graph` takes 2.
        normalize: Whether entities are scaled to a norm of one; `from_graph` turns it off.
        The others are `KGEModel`'s.

    >>> float(TransE(num_nodes=5, num_relations=2, hidden_channels=8)([0], [1], [2])[0]) < 0
    True
    """

    graph_defaults: ClassVar = {"reciprocal": True, "p_norm": 2.0, "normalize": False}

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float | None = None,
        p_norm: float = 1.0,
        sparse: bool = False,
        *,
        normalize: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, sparse, margin=margin, **kwargs)
        self.p_norm = p_norm if p_norm == math.inf else checks.real("p_norm", p_norm, least=1)
        self.normalize = checks.flag("normalize", normalize)

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        return uniform / self.hidden_channels

    def default_recipe(self, loss: Any) -> Recipe:
        recipe = super().default_recipe(loss)
        if not self.normalize:
            return recipe
        return recipe.replace(
            learning_rate=0.3 / self.hidden_channels ** (1 / self.p_norm),
            scale=1.0 if loss == "margin" else 10.0,
        )


class RotatE(formulas.RotatE, KGEModel):
    """Relations as rotations of complex numbers: `score = margin - ‖head ∘ relation - tail‖`.

    A relation's row holds its phases. The classic loss is BCE. From Sun et al. 2019, "RotatE:
    Knowledge Graph Embedding by Relational Rotation in Complex Space".

    Args:
        p_norm: 2 for the Euclidean norm, or 1 for the paper's sum of moduli.
        The others are `KGEModel`'s.

    >>> tuple(RotatE(num_nodes=5, num_relations=2, hidden_channels=8).rel_emb.embeddings.shape)
    (2, 8)
    """

    classic_loss = "bce"

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float | None = None,
        sparse: bool = False,
        *,
        p_norm: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, sparse, margin=margin, **kwargs)
        self.p_norm = checks.one_of("p_norm", p_norm, (1, 2))

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        return uniform * np.float32(np.pi)


class TransH(formulas.TransH, KGEModel):
    """Translations on a hyperplane for each relation: `score = -‖head⊥ + shift - tail⊥‖²`.

    The classic loss is margin ranking. From Wang et al. 2014, "Knowledge Graph Embedding by
    Translating on Hyperplanes".

    Args:
        squared: Whether the distance is squared; `from_graph` turns it off.
        The others are `KGEModel`'s.

    >>> tuple(TransH(num_nodes=5, num_relations=2, hidden_channels=8).rel_emb.embeddings.shape)
    (2, 16)
    """

    graph_defaults: ClassVar = {"reciprocal": True, "squared": False}

    def __init__(self, *args: Any, squared: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.squared = checks.flag("squared", squared)

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        uniform[:, : self.hidden_channels] /= self.hidden_channels
        return uniform


class PairRE(formulas.PairRE, KGEModel):
    """Relations as pairs of stretches: `score = -‖head * first - tail * second‖ₚ`.

    The classic loss is the self-adversarial. From Chao et al. 2021, "PairRE: Knowledge Graph
    Embeddings via Paired Relation Vectors".

    Args:
        p_norm: 1 as in the paper, or 2, which `from_graph` takes and which is a matrix product.
        normalize: Whether entities are scaled to a norm of one; `from_graph` turns it off.
        The others are `KGEModel`'s.

    >>> float(PairRE(num_nodes=5, num_relations=2, hidden_channels=8)([0], [1], [2])[0]) < 0
    True
    """

    classic_loss = "self_adversarial"
    graph_defaults: ClassVar = {"reciprocal": True, "p_norm": 2.0, "normalize": False}

    def __init__(
        self, *args: Any, p_norm: float = 1.0, normalize: bool = True, **kwargs: Any
    ) -> None:
        self.p_norm = checks.one_of("p_norm", p_norm, (1, 2))
        self.normalize = checks.flag("normalize", normalize)
        super().__init__(*args, **kwargs)

    def initial_nodes(self, uniform: np.ndarray) -> np.ndarray:
        rows = super().initial_nodes(uniform)
        rows[:, : self._far_channels()] += 4
        return rows

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        far, channels = self._far_channels(), self.hidden_channels
        uniform[:, :far] = uniform[:, channels : channels + far] = 1
        return uniform

    def default_recipe(self, loss: Any) -> Recipe:
        recipe = super().default_recipe(loss)
        return recipe if self.normalize else recipe.replace(learning_rate=0.08)

    def _far_channels(self) -> int:
        """How many channels start far from the origin, where two stretches act as a translation.

        The others start around it, where they can mirror an entity, as a symmetric relation needs.
        """
        return 0 if self.normalize else 3 * self.hidden_channels // 4


class MuRE(formulas.MuRE, KGEModel):
    """A stretch, a shift and biases: `score = -‖head * stretch - (tail + shift)‖² + b₁ + b₂`.

    The arguments are `KGEModel`'s; inverses are always learned. The classic loss is BCE. From
    Balažević et al. 2019, "Multi-relational Poincaré Graph Embeddings".

    >>> tuple(MuRE(num_nodes=5, num_relations=2, hidden_channels=8).node_emb.embeddings.shape)
    (5, 10)
    """

    classic_loss = "bce"

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        uniform[:, : self.hidden_channels] = 1  # It starts as TransE.
        uniform[:, self.hidden_channels :] /= self.hidden_channels
        return uniform

    def default_recipe(self, loss: Any) -> Recipe:
        # Multiplied out, its score is a dot product, and it overfits as one does.
        num_facts = len(ModelState.of(self).knowledge.graph.train)
        regularizer = DURA(penalty_weight(self.num_nodes, num_facts) / 2)
        return super().default_recipe(loss).replace(learning_rate=0.1, regularizer=regularizer)
