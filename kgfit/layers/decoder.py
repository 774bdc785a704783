"""Scores of triplets from encoded entities."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import initializers, ops

from kgfit.backend import Tensor
from kgfit.backend.segments import map_chunks
from kgfit.checks import whole
from kgfit.layers.checks import check_ids, check_shape
from kgfit.layers.seeded import SeededLayer
from kgfit.scoring import formulas

_CHUNK = 256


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
        head, relation, tail: Ids, each `(num_triplets,)`. One out of range is an error or, where
            it is traced and cannot raise, gives its triplet a NaN.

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
        for name, part in (("head", head), ("relation", relation), ("tail", tail)):
            check_shape(name, part, tuple(head.shape[:1]) or (None,), "(num_triplets,)")
        check_ids("relation", relation, "num_relations", self.num_relations)
        if z.shape[0] is not None:
            check_ids("head", head, "num_nodes", z.shape[0])
            check_ids("tail", tail, "num_nodes", z.shape[0])
        relations, count = ops.cast(self.rel_emb.embeddings, z.dtype), ops.shape(z)[0]
        ids = ops.stack([ops.cast(part, "int32") for part in (head, relation, tail)])
        if None not in (*ids.shape, *z.shape) and ids.shape[1] > z.shape[0]:
            scores = _score_in_chunks(z, relations, ids)
        else:
            tables = zip((z, relations, z), ops.unstack(ids, 3), strict=True)
            scores = _score([ops.take(*pair, axis=0) for pair in tables])
        # A compiled program cannot raise, and a bad id must not pass for a result.
        limits = ops.stack([count, self.num_relations, count])[:, None]
        return ops.where(ops.all((ids >= 0) & (ids < limits), axis=0), scores, float("nan"))

    def compute_output_spec(self, z: Tensor, head: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return keras.KerasTensor(head.shape, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_relations": self.num_relations,
            "hidden_channels": self.hidden_channels,
            "embeddings_initializer": initializers.serialize(self.embeddings_initializer),
        }


def _score(vectors: Sequence[Tensor]) -> Tensor:
    head, relation, tail = vectors
    formula = formulas.DistMult()
    return formula.similarity(formula.query(head, relation), tail)


def _score_stacked(vectors: Tensor) -> Tensor:
    return _score(ops.unstack(vectors, 3, axis=-3))


def _score_in_chunks(z: Tensor, relations: Tensor, ids: Tensor) -> Tensor:
    """Scores of triplets `(3, n)` that outnumber the nodes: their rows would dwarf the tables."""
    count = ids.shape[1]
    ids = ops.pad(
        ids + ops.convert_to_tensor([[0], [z.shape[0]], [0]], "int32"),
        [(0, 0), (0, -count % _CHUNK)],
    )
    ids = ops.swapaxes(ops.reshape(ids, (3, -1, _CHUNK)), 0, 1)
    scores = map_chunks(_score_stacked, ops.concatenate([z, relations]), ids)
    return ops.reshape(scores, (-1,))[:count]
