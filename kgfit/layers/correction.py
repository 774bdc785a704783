"""The network over attributes as a Keras model."""

from typing import Any

import keras
from keras import ops

from kgfit.backend import Tensor, to_numpy
from kgfit.evidence.attributes.network import Correction, correct


class CorrectionNetwork(keras.Model):
    """Takes `(roles, features, log_odds)`, and returns the corrected log-odds."""

    def __init__(self, start: Correction) -> None:
        super().__init__(name="correction", dtype="float32")
        self._parts = [
            self.add_weight(
                value.shape,
                lambda *_, value=value, **__: value,
                trainable=name not in ("means", "gains"),
                name=name,
            )
            for name, value in start._asdict().items()
        ]
        self.built = True

    @property
    def correction(self) -> Correction:
        return Correction(*(to_numpy(variable).copy() for variable in self._parts))

    def call(self, inputs: Any) -> Tensor:
        roles, features, log_odds = inputs
        weights = Correction(*map(ops.convert_to_tensor, self._parts))
        features = ops.cast(features, "float32")
        return log_odds + correct(ops, weights, ops.cast(roles, "int32"), features)
