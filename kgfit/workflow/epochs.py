"""One `fit` that stops early, keeps its best weights and resumes from a checkpoint."""

import time
import warnings
from typing import Any

import keras
import numpy as np

from kgfit import backend
from kgfit.callbacks import RankingMetrics
from kgfit.checks import NonFiniteError
from kgfit.data.graph import KnowledgeGraph, Triplets
from kgfit.models import KGEModel
from kgfit.workflow.checkpoints import Checkpoints

DIVERGED = "Training diverged to NaN or infinity. Set a lower `learning_rate`."
# After a checkpoint, train for this many times as long as it took to write before the next.
_CHECKPOINT_PAUSE = 20


class Progress:
    """Hears what a run is doing. This one ignores it."""

    def note(self, text: str) -> None:
        """Something was decided."""

    def advance(self, stage: str, done: float, total: int, logs: dict[str, float]) -> None:
        """`done` of a stage's `total` epochs are over; `logs` are those of the last whole one."""


def validation(graph: KnowledgeGraph, **options: Any) -> RankingMetrics:
    """Ranks as many validation facts as take about a sixth of an epoch's time."""
    sample = np.clip(250 * len(graph.train) // graph.num_nodes, 1000, 5000)
    return RankingMetrics(graph.valid, sample=int(sample), **options)


class Epochs(keras.callbacks.Callback):
    """Trains `model` for its recipe's epochs. Early stopping reads the model's history alone.

    Args:
        stage: The name of this fit among the checkpoints, and to `progress`.
        patience: As in `Plan`.
    """

    def __init__(
        self,
        model: KGEModel,
        stage: str,
        patience: int,
        checkpoints: Checkpoints | None,
        progress: Progress,
    ) -> None:
        super().__init__()
        self.set_model(model)
        self.stage, self.patience = stage, patience
        self.total = model.recipe.epochs_for(len(model.graph.train))
        self.checkpoints, self.progress = checkpoints, progress
        self.history = model.record.history
        self._best_weights: list[np.ndarray] = []
        self._next_checkpoint = 0.0

    @property
    def best_epoch(self) -> int:
        """The first epoch, from 1, with the best validation MRR; without validation, the last."""
        if not self.history or "val_mrr" not in self.history[0]:
            return len(self.history)
        return 1 + int(np.argmax([logs["val_mrr"] for logs in self.history]))

    @property
    def is_over(self) -> bool:
        done = len(self.history)
        return done == self.total or 0 < self.patience <= done - self.best_epoch

    def run(self, facts: Triplets, validate: bool) -> None:
        """Runs the epochs, and leaves the model with the weights to keep."""
        self._resume()
        done, keeps_best = len(self.history), validate and self.patience > 0
        self.progress.advance(self.stage, done, self.total, {})
        try:
            self.model.fit(
                facts,
                # Even with no epochs left, `fit` tells the model what it was trained on.
                epochs=done if self.is_over else self.total,
                initial_epoch=done,
                callbacks=[validation(facts.graph), self] if validate else [self],
                verbose=0,
            )
        except NonFiniteError:
            if not (keeps_best := validate and bool(self.history)):
                raise
            warnings.warn(DIVERGED, stacklevel=3)
        self.model.record.kept_epoch = len(self.history)
        if keeps_best:
            kept = self.keep_best()
            self.progress.note(
                f"Kept epoch {kept} of {len(self.history)}, with a validation MRR of "
                f"{self.history[kept - 1]['val_mrr']:.3f}."
            )

    def keep_best(self) -> int:
        """Gives the model the weights of its best epoch so far, and returns that epoch."""
        if self._best_weights:
            self.model.set_weights(self._best_weights)
        self.model.record.kept_epoch = self.best_epoch
        return self.best_epoch

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if "val_mrr" in logs and self.best_epoch == len(self.history):
            self._best_weights.clear()
            self._best_weights += self.model.get_weights()
        self.model.stop_training = self.is_over
        if self.checkpoints and (self.is_over or time.monotonic() >= self._next_checkpoint):
            start = time.monotonic()
            arrays = [*map(backend.to_numpy, self._state()), *self._best_weights]
            self.checkpoints.write(self.stage, self.history, arrays)
            self._next_checkpoint = start + _CHECKPOINT_PAUSE * (time.monotonic() - start)
        self.progress.advance(self.stage, epoch + 1, self.total, logs)

    def _state(self) -> list[keras.Variable]:
        return [*self.model.weights, *self.model.optimizer.variables]

    def _resume(self) -> None:
        if not (saved := self.checkpoints and self.checkpoints.read(self.stage)):
            return
        self.history[:], arrays = saved
        for variable in self._state():
            variable.assign(arrays.pop(0))
        self._best_weights = arrays
        self.progress.note(f"Resuming the {self.stage} after epoch {len(self.history)}.")
