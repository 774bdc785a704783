"""The network that turns a candidate's features into its score, for NumPy and Keras alike."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from kgfit.evidence.arrays import damaged, stored
from kgfit.evidence.features import FEATURES, GRAPH_FEATURES, NUM_VOTES, Lists
from kgfit.evidence.kernels.anchor_side import FULL_SHARE
from kgfit.storage.members import Arrays, nested, within

_WIDTHS = 64, 32
_RULE_CHANNELS = 4
_ROLE_PACE = 0.3  # A role's own weights see few lists, so they move more slowly than shared ones.
_PRIOR_LOG_ODDS = -4.0  # Few candidates are answers.
_PRIOR_TRUST = 0.3  # The weight of an embedding's log-softmax, until validation facts say better.
_TRUST_PACE = 10.0  # A few validation facts are enough to move that weight far.
_LOG_CHANCE, _USUAL_LOG_CHANCE = FEATURES.index("log_chance"), -5.0
_IS_FROM_GRAPH = np.isin(FEATURES, GRAPH_FEATURES).astype(np.float32)


class Weights(NamedTuple):
    """Two hidden layers beside a linear term. Those named `role_` have a row for each role."""

    first: Any  # (features, 64)
    first_bias: Any
    role_bias: Any  # (roles, 64)
    role_rules: Any  # (roles, votes, 4) A few weights for each leading rule.
    rule_mixer: Any  # (4, 64)
    second: Any  # (64, 32)
    second_bias: Any
    output: Any  # (32,)
    role_output: Any
    linear: Any  # (features,)
    role_linear: Any
    trust: Any  # (3,) With an embedding: a gain on the rest, a weight for its log-softmax, a bias.

    @staticmethod
    def shapes(num_relations: int) -> Weights:
        roles, features, (wide, narrow) = 2 * num_relations, len(FEATURES), _WIDTHS
        return Weights(
            first=(features, wide),
            first_bias=(wide,),
            role_bias=(roles, wide),
            role_rules=(roles, NUM_VOTES, _RULE_CHANNELS),
            rule_mixer=(_RULE_CHANNELS, wide),
            second=(wide, narrow),
            second_bias=(narrow,),
            output=(narrow,),
            role_output=(roles, narrow),
            linear=(features,),
            role_linear=(roles, features),
            trust=(3,),
        )

    @classmethod
    def from_vector(cls, ops: ModuleType, vector: Any, num_relations: int) -> Weights:
        shapes = cls.shapes(num_relations)
        pieces = ops.split(vector, np.cumsum(list(map(math.prod, shapes)))[:-1].tolist())
        return cls(*map(ops.reshape, pieces, shapes, strict=True))

    def vector(self) -> np.ndarray:
        return np.concatenate([weight.ravel() for weight in self])

    @classmethod
    def initial(cls, num_relations: int, random: np.random.Generator) -> Weights:
        """Weights that score all candidates alike, but for a moderate trust in an embedding."""
        weights = cls(*(np.zeros(shape, np.float32) for shape in cls.shapes(num_relations)))
        for matrix in weights.first[: len(GRAPH_FEATURES)], weights.rule_mixer, weights.second:
            matrix[:] = random.normal(scale=len(matrix) ** -0.5, size=matrix.shape)
        return weights


class Scaling(NamedTuple):
    """The mean and spread of each feature."""

    means: Any
    spreads: Any


class Inputs(NamedTuple):
    """A batch of lists, in floats but for the roles."""

    roles: Any  # (lists,)
    features: Any  # (lists, places, features)
    leading_rules: Any  # (lists, places, rules)
    has_embedding: Any  # (lists,) 0 or 1.


def forward(ops: ModuleType, scaling: Scaling, weights: Weights, inputs: Inputs) -> Any:
    """The `(lists, places)` scores, where `ops` is `numpy` or `keras.ops`."""

    def of_role(table: Any) -> Any:
        return ops.take(table, inputs.roles, axis=0)

    def read_out(values: Any, shared: Any, by_role: Any) -> Any:
        return ops.matmul(values, (shared + _ROLE_PACE * of_role(by_role))[:, :, None])[:, :, 0]

    is_read = ops.maximum(inputs.has_embedding[:, None, None], _IS_FROM_GRAPH)
    features = (inputs.features - scaling.means) * (is_read / scaling.spreads)
    votes = ops.matmul(inputs.leading_rules, of_role(weights.role_rules) / FULL_SHARE)
    hidden = ops.matmul(features, weights.first) + ops.matmul(votes, weights.rule_mixer)
    hidden = ops.maximum(hidden + (weights.first_bias + of_role(weights.role_bias))[:, None], 0.0)
    hidden = ops.maximum(ops.matmul(hidden, weights.second) + weights.second_bias, 0.0)
    scores = (
        read_out(hidden, weights.output, weights.role_output)
        + read_out(features, weights.linear, weights.role_linear)
        + (votes[:, :, 0] + _PRIOR_LOG_ODDS)
    )
    gain, trust, bias = (_TRUST_PACE * weights.trust[index] for index in range(3))
    log_chances = inputs.features[:, :, _LOG_CHANCE] - _USUAL_LOG_CHANCE
    change = gain * scores + (_PRIOR_TRUST + trust) * log_chances + bias
    return scores + inputs.has_embedding[:, None] * change


@dataclass(frozen=True, eq=False)
class Network:
    """Fitted weights, with the scaling of their inputs."""

    scaling: Scaling
    weights: Weights

    def scores(self, lists: Lists, rows: slice, places: slice) -> np.ndarray:
        # A product's rounding depends on its threads and on a row's place. Summed in float64 and
        # then rounded, equal evidence gets equal scores in any batch.
        roles = lists.roles[rows]
        features = lists.features[rows, places].astype(np.float64)
        leading_rules = lists.leading_rules[rows, places].astype(np.float64)
        has_embedding = np.full(len(roles), lists.has_embedding, np.float32)
        inputs = Inputs(roles, features, leading_rules, has_embedding)
        return forward(np, self.scaling, self.weights, inputs).astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.scaling._asdict() | nested(weights=self.weights._asdict())

    @classmethod
    def from_arrays(cls, arrays: Arrays, num_relations: int) -> Network:
        scaling = Scaling(
            *(stored(arrays, name, np.float32, (len(FEATURES),)) for name in Scaling._fields)
        )
        if not (scaling.spreads > 0).all():
            raise damaged("spreads", "is not positive")
        weights, shapes = within(arrays, "weights"), Weights.shapes(num_relations)._asdict()
        return cls(
            scaling, Weights(*(stored(weights, n, np.float32, s) for n, s in shapes.items()))
        )
