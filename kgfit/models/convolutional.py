"""The model that scores by a convolutional network."""

from typing import Any, ClassVar

import keras

from kgfit import checks
from kgfit.backend import tables
from kgfit.models.model import KGEModel
from kgfit.scoring import formulas
from kgfit.scoring.formulas.convolutional import EPSILON, image_shape
from kgfit.training.recipe import Recipe


class ConvE(formulas.ConvE, KGEModel):
    """A convolution over a head and its relation: `score = network(head, relation) · tail + bias`.

    Inverses are always learned. The classic loss is BCE. From Dettmers et al. 2018, "Convolutional
    2D Knowledge Graph Embeddings".

    Args:
        filters: The number of 3 by 3 kernels; `from_graph` takes 8.
        hidden_dropout: The share of the hidden vector that a step sets to zero.
        interleave: Whether the image alternates rows of the head and of the relation, so that
            every window sees both, and not the head above the relation. `from_graph` turns it on.
        The others are `KGEModel`'s.

    >>> tuple(ConvE(num_nodes=5, num_relations=2, hidden_channels=200).projection.shape)
    (10368, 200)
    """

    classic_loss = "bce"
    graph_defaults: ClassVar = {"filters": 8, "hidden_dropout": 0.0, "interleave": True}

    def __init__(
        self,
        *args: Any,
        filters: int = 32,
        hidden_dropout: float = 0.3,
        interleave: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.interleave, channels = checks.flag("interleave", interleave), self.hidden_channels
        height, width = image_shape(channels)
        tall, wide = min(3, 2 * height), min(3, width)
        features = (2 * height - tall + 1) * (width - wide + 1) * checks.whole("filters", filters)
        self.kernel = tables.shared_weight(self, "kernel", (tall, wide, filters))
        self.projection = tables.shared_weight(self, "projection", (features, channels))
        self.image_norm = _batch_norm("image_norm", (None, None, None, 1))
        self.map_norm = _batch_norm("map_norm", (None, None, None, filters))
        self.hidden_norm = _batch_norm("hidden_norm", (None, channels))
        rate = checks.real("hidden_dropout", hidden_dropout, below=1)
        self.hidden_dropout = keras.layers.Dropout(rate, seed=self.seed % 2**31, dtype="float32")

    def default_recipe(self, loss: Any) -> Recipe:
        return super().default_recipe(loss).replace(regularizer=None, dropout=0.2)


def _batch_norm(name: str, shape: tuple[int | None, ...]) -> keras.Layer:
    layer = keras.layers.BatchNormalization(
        momentum=0.9, epsilon=EPSILON, name=name, dtype="float32"
    )
    layer.build(shape)
    return layer
