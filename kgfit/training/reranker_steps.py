"""Gradient steps of the reranker on lists with known answers."""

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
NUM_ROUNDS = 8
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
        on_round: Callable[[int], None],
    ) -> SecondStage:
        """The stage after about `steps` batches, at a rate that falls with each round."""
        self.model.stage = stage
        for variable in self.model.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        rates = learning_rate * np.linspace(1, 0.05, NUM_ROUNDS)
        self.model.fit(
            (((b.roles, b.features, b.leading_rules, b.has_embedding), b.targets) for b in batches),
            epochs=NUM_ROUNDS,
            steps_per_epoch=-(-steps // NUM_ROUNDS),
            shuffle=False,
            verbose=0,
            callbacks=[
                keras.callbacks.LearningRateScheduler(lambda epoch, _: float(rates[epoch])),
                keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: on_round(epoch + 1)),
            ],
        )
        return self.model.stage
