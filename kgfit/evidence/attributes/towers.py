"""An embedding whose entity vectors are made from attributes, for NumPy and Keras alike."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from kgfit.data.directions import opposite
from kgfit.evidence.attributes.profiles import Profiles
from kgfit.evidence.threads import slices

SCALE = 20.0  # Of a cosine, so that a softmax over it can be sharp.


class TowerWeights(NamedTuple):
    """One residual layer for entities, and one for queries."""

    linear: Any  # (width, width)
    entity_in: Any  # (width, width / 2)
    entity_out: Any
    query_in: Any  # (width, width)
    query_out: Any
    roles: Any  # (roles, 3 * width) A gain for the anchor, a bias for the layer, and a shift.

    @staticmethod
    def shapes(width: int, num_relations: int) -> TowerWeights:
        square, half = (width, width), width // 2
        roles = 2 * num_relations, 3 * width
        return TowerWeights(square, (width, half), (half, width), square, square, roles)

    @classmethod
    def initial(cls, width: int, num_relations: int, random: np.random.Generator) -> TowerWeights:
        """Weights that score a candidate by its cosine with the anchor."""
        weights = cls(*(np.zeros(it, np.float32) for it in cls.shapes(width, num_relations)))
        for matrix in weights.entity_in, weights.query_in:
            matrix[:] = random.normal(scale=width**-0.5, size=matrix.shape)
        return weights


def entity_vectors(ops: ModuleType, weights: TowerWeights, inputs: Any) -> Any:
    hidden = ops.maximum(ops.matmul(inputs, weights.entity_in), 0.0)
    vectors = inputs + ops.matmul(inputs, weights.linear) + ops.matmul(hidden, weights.entity_out)
    return vectors / ops.sqrt(ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-6)


def query_vectors(ops: ModuleType, weights: TowerWeights, anchors: Any, roles: Any) -> Any:
    """`anchors` are entity vectors, and `roles` rows of that table."""
    gain, bias, shift = ops.split(roles, 3, axis=-1)
    hidden = ops.maximum(ops.matmul(anchors, weights.query_in) + bias, 0.0)
    return anchors * (1 + 4 * gain) + ops.matmul(hidden, weights.query_out) + shift


@dataclass(frozen=True, eq=False)
class Towers:
    """Fitted towers over the entities of some profiles."""

    weights: TowerWeights
    profiles: Profiles

    @cached_property
    def vectors(self) -> np.ndarray:
        vectors = np.empty((len(self.profiles), len(self.weights.linear)), np.float32)
        for rows in slices(len(vectors), 2**14):
            vectors[rows] = entity_vectors(np, self.weights, self.profiles.inputs(rows))
        return vectors

    @cached_property
    def _hidden(self) -> np.ndarray:
        return self.vectors @ self.weights.query_in

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """The vectors whose product with a candidate's is its score."""
        rows = self.weights.roles[roles]
        return SCALE * query_vectors(np, self.weights, self.vectors[anchors], rows)

    def reverse_scores(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The scores `(queries, k)` of each anchor as the answer of `ids` in the opposite role.

        It is `query_vectors` with the products regrouped, so that no candidate takes a matrix.
        """
        rows = self.weights.roles[opposite(roles, len(self.weights.roles) // 2)]
        (gain, bias, shift), answers = np.split(rows, 3, axis=-1), self.vectors[anchors]
        hidden = self._hidden[ids]
        hidden += bias[:, None]
        scores = self.vectors[ids] @ (answers * (1 + 4 * gain))[..., None]
        scores += (
            np.maximum(hidden, 0, out=hidden) @ (answers @ self.weights.query_out.T)[..., None]
        )
        return SCALE * (scores[..., 0] + (shift * answers).sum(axis=1, keepdims=True))
