"""The model that scores by a convolutional network."""

from typing import Any, ClassVar

import keras

from kgfit import checks
from kgfit.backend import tables
from kgfit.backend.state import ModelState
from kgfit.models.model import KGEModel
from kgfit.sampling import is_sparse
from kgfit.scoring import formulas
from kgfit.scoring.formulas.convolutional import EPSILON, image_shape
from kgfit.training.recipe import Recipe


class ConvE(formulas.ConvE, KGEModel):
    """A convolution over a head and its relation: `score = network(head, relation) · tail + bias`.

    Inverses are always learned. The classic loss is BCE. From Dettmers et al. 2018, "Convolutional
    2D Knowledge Graph Embeddings".

    Args:
        filters: The number of 3 by 3 kernels; `from_graph` takes 4.
        hidden_dropout: The share of the hidden vector that a step sets to zero.
        interleave: Whether the image alternates rows of the head and of the relation, so that
            every window sees both, and not the head above the relation. `from_graph` turns it on.
        residual: Whether `head * relation` skips the network, which then learns a correction to
            it. `from_graph` turns it on: without it, a sparse graph takes hundreds of epochs.
        The others are `KGEModel`'s.

    >>> tuple(ConvE(num_nodes=5, num_relations=2, hidden_channels=200).projection.shape)
    (10368, 200)
    """

    classic_loss = "bce"
    graph_defaults: ClassVar = {
        "filters": 4,
        "hidden_dropout": 0.0,
        "interleave": True,
        "residual": True,
    }

    def __init__(
        self,
        *args: Any,
        filters: int = 32,
        hidden_dropout: float = 0.3,
        interleave: bool = False,
        residual: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.interleave, channels = checks.flag("interleave", interleave), self.hidden_channels
        self.residual = checks.flag("residual", residual)
        height, width = image_shape(channels)
        tall, wide = min(3, 2 * height), min(3, width)
        features = (2 * height - tall + 1) * (width - wide + 1) * checks.whole("filters", filters)
        self.kernel = tables.shared_weight(self, "kernel", (tall, wide, filters))
        self.projection = tables.shared_weight(self, "projection", (features, channels))
        self.image_norm = _batch_norm("image_norm", (None, None, None, 1))
        self.map_norm = _batch_norm("map_norm", (None, None, None, filters))
        self.hidden_norm = _batch_norm("hidden_norm", (None, channels), is_silent=residual)
        rate = checks.real("hidden_dropout", hidden_dropout, below=1)
        self.hidden_dropout = keras.layers.Dropout(rate, seed=self.seed % 2**31, dtype="float32")

    def default_recipe(self, loss: Any) -> Recipe:
        recipe = super().default_recipe(loss)
        if not self.residual:
            return recipe.replace(regularizer=None, dropout=0.2)
        num_facts = len(ModelState.of(self).knowledge.graph.train)
        if is_sparse(num_facts, self.num_nodes):
            return recipe.replace(epochs=2 * recipe.epochs_for(num_facts))
        return recipe.replace(decay=0.5)


def _batch_norm(name: str, shape: tuple[int | None, ...], is_silent: bool = False) -> keras.Layer:
    """A built layer. A silent one puts out zeros until it has been trained."""
    gamma = "zeros" if is_silent else "ones"
    layer = keras.layers.BatchNormalization(
        momentum=0.9, epsilon=EPSILON, gamma_initializer=gamma, name=name, dtype="float32"
    )
    layer.build(shape)
    return layer
