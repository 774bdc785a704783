"""Gradient steps of the reranker on lists with known answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor
from kgfit.evidence.examples import Examples
from kgfit.evidence.stage import SecondStage
from kgfit.layers.reranker import Reranker

BATCH_SIZE = 64
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 10
_ODDS_WEIGHT = 0.03


def list_loss(targets: Tensor, scores: Tensor) -> Tensor:
    """A softmax of each answer against its list's other candidates.

    A softmax leaves each list free to shift, so a little binary cross-entropy makes the scores
    log-odds. `targets` holds each place's weight, with a plus for an answer and a minus else.
    """
    answers, others = ops.relu(targets), ops.relu(-targets)
    weighted = ops.where(others > 0, scores + ops.log(others + 1e-9), -1e4)
    rivals = ops.logsumexp(weighted, axis=1, keepdims=True)
    binary = answers * ops.softplus(-scores) + others * ops.softplus(scores)
    return ops.sum(answers * ops.softplus(rivals - scores) + _ODDS_WEIGHT * binary, axis=1)


class RerankerTrainer:
    """Trains one compiled model again and again, from whatever weights it is given."""

    def __init__(self, stage: SecondStage) -> None:
        self.model = Reranker(stage)
        self.model.compile(keras.optimizers.AdamW(weight_decay=_WEIGHT_DECAY), list_loss)

    def train(
        self,
        stage: SecondStage,
        batches: Iterator[Examples],
        steps: int,
        learning_rate: float,
        on_step: Callable[[int], None],
    ) -> SecondStage:
        """The stage after `steps` batches, at a rate that falls evenly to zero."""
        self.model.stage = stage
        for variable in self.model.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        for step, batch in zip(range(steps), batches, strict=False):
            rate = learning_rate * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / steps)
            self.model.optimizer.learning_rate = np.float32(rate)
            inputs = batch.roles, batch.features, batch.leading_rules, batch.has_embedding
            self.model.train_on_batch(inputs, np.where(batch.is_answer, 1, -1) * batch.weights)
            on_step(step + 1)
        return self.model.stage
