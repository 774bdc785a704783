"""The second stage's network as a Keras model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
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
        self._network_variables = [
            self.add_weight(value.shape, lambda *_, value=value, **__: value, name=key)
            for key, value in stage.network.weights._asdict().items()
        ]
        self._scaling_variables = [
            self.add_weight(v.shape, lambda *_, v=v, **__: v, trainable=False, name=key)
            for key, v in stage.network.scaling._asdict().items()
        ]
        self.built = True

    @classmethod
    def from_stage(cls, stage: SecondStage) -> Reranker:
        return cls(stage)

    @property
    def stage(self) -> SecondStage:
        """The second stage with the weights that the model has now."""
        network = Network(
            Scaling(*(to_numpy(variable).copy() for variable in self._scaling_variables)),
            Weights(*(to_numpy(variable).copy() for variable in self._network_variables)),
        )
        return replace(self._stage, network=network)

    @stage.setter
    def stage(self, stage: SecondStage) -> None:
        self._stage = stage
        variables = [*self._network_variables, *self._scaling_variables]
        values = [*stage.network.weights, *stage.network.scaling]
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)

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
        scaling = Scaling(*map(ops.convert_to_tensor, self._scaling_variables))
        weights = Weights(*map(ops.convert_to_tensor, self._network_variables))
        return forward(ops, scaling, weights, lists)
