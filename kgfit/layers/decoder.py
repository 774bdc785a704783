"""Scores of triplets from encoded entities."""

from typing import Any

import keras
from keras import initializers, ops

from kgfit.backend import Tensor
from kgfit.checks import whole
from kgfit.layers.checks import check_ids, check_shape
from kgfit.layers.seeded import SeededLayer
from kgfit.scoring import distmult_query, dot


@keras.saving.register_keras_serializable("kgfit")
class DistMultDecoder(SeededLayer):
    """Scores `sum(z[head] * rel_emb[relation] * z[tail])` (Yang et al., 2015, arXiv:1412.6575).

    Args:
        num_relations: Rows of `rel_emb`.
        hidden_channels: The width of `rel_emb` and of `z`.
        embeddings_initializer: For `rel_emb`.
        seed: Fixes the initial weights.

    Call arguments:
        z: Entity vectors, `(num_nodes, hidden_channels)`.
        head, relation, tail: Ids, each `(num_triplets,)`.

    >>> import numpy as np
    >>> decoder = DistMultDecoder(num_relations=1, hidden_channels=4, embeddings_initializer="ones")
    >>> float(decoder(np.ones((2, 4)), np.array([0]), np.array([0]), np.array([1]))[0])
    4.0
    """

    def __init__(
        self,
        num_relations: int,
        hidden_channels: int,
        *,
        embeddings_initializer: Any = "glorot_uniform",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, **kwargs)
        self.num_relations = whole("num_relations", num_relations)
        self.hidden_channels = whole("hidden_channels", hidden_channels)
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.rel_emb = self._table(self.num_relations, self.hidden_channels, "rel_emb")
        self.reset_parameters()
        self.built = True

    def reset_parameters(self) -> None:
        self._draw(self.embeddings_initializer, self.rel_emb.embeddings)

    def call(self, z: Tensor, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        check_shape("z", z, (None, self.hidden_channels), f"(num_nodes, {self.hidden_channels})")
        check_ids("relation", relation, "num_relations", self.num_relations)
        if z.shape[0] is not None:
            check_ids("head", head, "num_nodes", z.shape[0])
            check_ids("tail", tail, "num_nodes", z.shape[0])
        query = distmult_query(ops.take(z, head, axis=0), self.rel_emb(relation))
        return dot.pairs(query, ops.take(z, tail, axis=0))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_relations": self.num_relations,
            "hidden_channels": self.hidden_channels,
            "embeddings_initializer": initializers.serialize(self.embeddings_initializer),
        }
