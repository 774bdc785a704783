"""The network that corrects a candidate's score by its attributes, for NumPy and Keras alike."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

_WIDE, _NARROW = 96, 32
_ROLE_PACE = 0.5  # A role's own weights see few lists, so they move more slowly than shared ones.


class Correction(NamedTuple):
    """Two hidden layers beside a linear term. The first two arrays standardise the features."""

    means: Any
    gains: Any
    first: Any
    first_bias: Any
    role_bias: Any
    second: Any
    second_bias: Any
    output: Any
    role_output: Any  # (roles, _NARROW + features) For the second layer, then for the features.

    @staticmethod
    def shapes(features: int, num_relations: int) -> Correction:
        roles, read = 2 * num_relations, _NARROW + features
        layers = (features, _WIDE), (_WIDE,), (roles, _WIDE), (_WIDE, _NARROW), (_NARROW,)
        return Correction((features,), (features,), *layers, (read,), (roles, read))

    @classmethod
    def initial(
        cls, sample: np.ndarray, num_relations: int, random: np.random.Generator
    ) -> Correction:
        """Weights that correct nothing, for features like the rows of `sample`."""
        shapes = cls.shapes(sample.shape[1], num_relations)
        weights = cls(*(np.zeros(shape, np.float32) for shape in shapes))
        weights.means[:] = sample.mean(axis=0, dtype=np.float64)
        weights.gains[:] = 1 / np.maximum(sample.std(axis=0, dtype=np.float64), 0.15)
        for matrix in weights.first, weights.second:
            matrix[:] = random.normal(scale=len(matrix) ** -0.5, size=matrix.shape)
        return weights


def correct(ops: ModuleType, weights: Correction, roles: Any, features: Any) -> Any:
    """What to add to the log-odds of `(lists, places)` candidates."""
    features = (features - weights.means) * weights.gains
    bias = weights.first_bias + ops.take(weights.role_bias, roles, axis=0)
    hidden = ops.maximum(ops.matmul(features, weights.first) + bias[:, None], 0.0)
    hidden = ops.maximum(ops.matmul(hidden, weights.second) + weights.second_bias, 0.0)
    output = (weights.output + _ROLE_PACE * ops.take(weights.role_output, roles, axis=0))[..., None]
    scores = ops.matmul(hidden, output[:, :_NARROW]) + ops.matmul(features, output[:, _NARROW:])
    return scores[..., 0]
