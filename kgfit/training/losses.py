"""Losses, each from a step's scores to one value a query."""

from collections.abc import Callable
from typing import NamedTuple

import keras
from keras import ops

from kgfit.backend import Tensor

# Finite, so that a query whose negatives are all its answer still has a gradient of zero.
ABSENT = -1e9


class Scores(NamedTuple):
    """What a loss sees."""

    #: `(queries,)`: the answers.
    positive: Tensor
    #: `(queries, n)`: the negatives.
    negative: Tensor
    #: `(queries, n)`: false where a negative is the answer itself.
    is_wrong: Tensor
    #: The gap that margin ranking asks for.
    margin: float = 1.0
    #: How sharply hard negatives are favoured.
    temperature: float = 1.0
    #: `(queries,)`: each query's anchor as one more negative, where the softmax has that.
    anchor: Tensor = None

    def mean(self, values: Tensor) -> Tensor:
        """The mean of `values` over each query's negatives."""
        count = ops.sum(ops.cast(self.is_wrong, values.dtype), axis=1)
        return ops.sum(ops.where(self.is_wrong, values, 0.0), axis=1) / ops.maximum(count, 1.0)

    def hard_mean(self, values: Tensor) -> Tensor:
        """The same, with each negative weighted by the softmax of its score."""
        if values.shape[1] == 1:
            return self.mean(values)
        logits = ops.where(self.is_wrong, self.temperature * self.negative, ABSENT)
        weights = ops.stop_gradient(ops.softmax(logits, axis=1))
        return ops.sum(ops.where(self.is_wrong, weights * values, 0.0), axis=1)


Loss = Callable[[Scores], Tensor]


def softmax(scores: Scores) -> Tensor:
    """Cross-entropy of the answer among itself and the negatives."""
    rivals = ops.logsumexp(ops.where(scores.is_wrong, scores.negative, ABSENT), axis=1)
    if scores.anchor is not None:
        rivals = ops.logaddexp(rivals, scores.anchor)
    return ops.softplus(rivals - scores.positive)


def margin(scores: Scores) -> Tensor:
    """How far the answer is from beating each negative by the margin."""
    return scores.hard_mean(ops.relu(scores.margin - scores.positive[:, None] + scores.negative))


def bce(scores: Scores) -> Tensor:
    """Binary cross-entropy, in which the answer weighs as much as all the negatives."""
    return (ops.softplus(-scores.positive) + scores.mean(ops.softplus(scores.negative))) / 2


def self_adversarial(scores: Scores) -> Tensor:
    """Binary cross-entropy that favours hard negatives (Sun et al. 2019)."""
    return (ops.softplus(-scores.positive) + scores.hard_mean(ops.softplus(scores.negative))) / 2


NAMED: dict[str, Loss] = {loss.__name__: loss for loss in (softmax, margin, bce, self_adversarial)}


def get(identifier: str | keras.losses.Loss) -> Loss:
    """The loss of that name, or a Keras loss applied to each query's row of scores."""
    if isinstance(identifier, str):
        return NAMED[identifier]
    if getattr(identifier, "from_logits", True) is False:
        # Scores are logits; read as probabilities they would be clipped, and nothing learned.
        identifier = identifier.from_config({**identifier.get_config(), "from_logits": True})
    keras_loss = identifier

    def loss(scores: Scores) -> Tensor:
        row = ops.concatenate([scores.positive[:, None], scores.negative], axis=1)
        if isinstance(keras_loss, keras.losses.SparseCategoricalCrossentropy):
            truth = ops.zeros_like(scores.positive)
        else:
            is_answer = 1 - ops.cast(scores.is_wrong, row.dtype)
            truth = ops.concatenate([ops.ones_like(row[:, :1]), is_answer], axis=1)
        values = keras_loss.call(truth, row)
        if len(values.shape) == 2:
            return ops.mean(values, axis=1)
        return ops.broadcast_to(values, scores.positive.shape)

    return loss
