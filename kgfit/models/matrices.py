"""Models in which a relation is a full matrix."""

from typing import Any

import numpy as np

from kgfit import checks
from kgfit.backend import tables
from kgfit.backend.state import ModelState
from kgfit.models.model import KGEModel
from kgfit.regularizers import DURA
from kgfit.scoring import formulas
from kgfit.training.recipe import Recipe


class RESCAL(formulas.RESCAL, KGEModel):
    """Relations as matrices: `score = head @ relation @ tail`.

    The arguments are `KGEModel`'s. From Nickel et al. 2011, "A Three-Way Model for Collective
    Learning on Multi-Relational Data".

    >>> tuple(RESCAL(num_nodes=5, num_relations=2, hidden_channels=8).rel_emb.embeddings.shape)
    (2, 64)
    """

    def relation_width(self) -> int:
        return self.hidden_channels**2

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        return uniform * 0.05

    def default_recipe(self, loss: Any) -> Recipe:
        return _for_matrices(super().default_recipe(loss), self)


class TuckER(formulas.TuckER, KGEModel):
    """Relations as mixtures of shared matrices: `score = head @ (relation @ core) @ tail`.

    The classic loss is BCE. From Balažević et al. 2019, "TuckER: Tensor Factorization for
    Knowledge Graph Completion".

    Args:
        relation_channels: The matrices in the core; by default `hidden_channels`.
        The others are `KGEModel`'s.

    >>> tuple(TuckER(5, 2, hidden_channels=8, relation_channels=3).core.shape)
    (3, 8, 8)
    """

    classic_loss = "bce"

    def __init__(self, *args: Any, relation_channels: int | None = None, **kwargs: Any) -> None:
        if relation_channels is not None:
            checks.whole("relation_channels", relation_channels)
        self.relation_channels = relation_channels
        super().__init__(*args, **kwargs)
        shape = self.relation_width(), self.hidden_channels, self.hidden_channels
        self.core = tables.shared_weight(self, "core", shape)

    def relation_width(self) -> int:
        return self.relation_channels or self.hidden_channels

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        return uniform * 0.05

    def default_recipe(self, loss: Any) -> Recipe:
        # The shared core already limits what it can fit.
        return _for_matrices(super().default_recipe(loss), self, penalty=0.4).replace(decay=0.5)


def _for_matrices(recipe: Recipe, model: KGEModel, penalty: float = 1.0) -> Recipe:
    """DURA in the place of N3, and batches in which each relation's matrix serves several facts."""
    size = min(
        16 * model.num_relations, len(ModelState.of(model).knowledge.graph.train) // 32, 4096
    )
    return recipe.replace(
        regularizer=recipe.regularizer and DURA(round(penalty * recipe.regularizer.weight, 6)),
        batch_size=size if size > 1024 else None,
    )
