"""The second stage's network as a Keras model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import pyarrow as pa
from keras import ops

from kgfit.backend import Tensor, to_numpy
from kgfit.evidence.network import Inputs, Network, Scaling, Weights, forward
from kgfit.evidence.stage import SecondStage
from kgfit.evidence.verdict import Verdict


class Reranker(keras.Model):
    """Scores the candidates of shortlists from their features.

    It takes `(roles, features, leading_rules, has_embedding)`, as `evidence.features.describe`
    gives them, and returns `(lists, places)` log-odds. Answers come from `stage`, which runs the
    same formula in NumPy.

    Args:
        stage: The rules, the verdict and the weights to start from.
        relation_names: For putting the rules in words.
    """

    def __init__(
        self, stage: SecondStage, relation_names: Sequence[str] = (), name: str = "reranker"
    ) -> None:
        # The network is small, and must give NumPy's scores under any global precision.
        super().__init__(name=name, dtype="float32")
        self._stage, self._relation_names = stage, relation_names
        # One vector holds all the weights: an optimizer's step on it compiles in half the time.
        self.vector = self._holding(stage.network.weights.vector(), "vector", trainable=True)
        self.scaling = self._holding(np.stack(stage.network.scaling), "scaling", trainable=False)
        self.built = True

    @property
    def stage(self) -> SecondStage:
        """The second stage with the weights that the model has now."""
        vector, scaling = (to_numpy(variable).copy() for variable in (self.vector, self.scaling))
        weights = Weights.from_vector(np, vector, self._stage.rules.num_relations)
        return replace(self._stage, network=Network(Scaling(*scaling), weights))

    @stage.setter
    def stage(self, stage: SecondStage) -> None:
        self._stage = stage
        self.vector.assign(stage.network.weights.vector())
        self.scaling.assign(np.stack(stage.network.scaling))

    @property
    def rules(self) -> pa.Table:
        """One row a rule, the surest first, with its `confidence`, `hits` and `support`."""
        rules = self._stage.rules
        return rules.table(self._relation_names or [*map(str, range(rules.num_relations))])

    @property
    def verdict(self) -> Verdict:
        return self._stage.verdict

    def call(self, inputs: Any) -> Tensor:
        roles, *measured = inputs
        lists = Inputs(ops.cast(roles, "int32"), *(ops.cast(part, "float32") for part in measured))
        vector, scaling = map(ops.convert_to_tensor, (self.vector, self.scaling))
        weights = Weights.from_vector(ops, vector, self._stage.rules.num_relations)
        return forward(ops, Scaling(scaling[0], scaling[1]), weights, lists)

    def _holding(self, value: np.ndarray, name: str, trainable: bool) -> keras.Variable:
        return self.add_weight(
            value.shape, lambda *_, **__: value.copy(), trainable=trainable, name=name
        )
