"""What a trial does about the habits of KerasTuner's own tuners, which it meets as callbacks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import keras_tuner
from keras.callbacks import Callback

from kgfit.tuning.tuner_internals import resume_grid

_BRACKET = "tuner/bracket"


class Validated(Callback):
    """Stands between `fit` and a tuner's callbacks, and shows them only the validated epochs.

    On any other epoch a tuner would overwrite the best weights, and then fail the trial.

    Attributes:
        callbacks: What to pass to `fit`.
        history: The epochs that were validated.
    """

    def __init__(self, callbacks: Sequence[Callback], keep: int) -> None:
        super().__init__()
        self.history = keras.callbacks.History()
        self.callbacks, self._listeners = [self], [self.history]
        for callback in callbacks:
            tuner = getattr(callback, "tuner", None)
            is_tuners = type(callback).__module__.startswith("keras_tuner.")
            # A callback that listens to batches slows every step, so it is let in only if needed.
            is_relayed = is_tuners and not (tuner and _watches_batches(tuner))
            (self._listeners if is_relayed else self.callbacks).append(callback)
            if is_tuners and tuner:
                prune(tuner, "checkpoint.weights.h5", keep, callback.trial)
                resume_grid(tuner.oracle)

    def on_train_begin(self, logs: dict | None = None) -> None:
        for listener in self._listeners:
            listener.set_model(self.model)
            listener.on_train_begin()

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        for listener in self._listeners:
            listener.on_epoch_begin(epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if any(name.endswith("mrr") for name in logs):
            for listener in self._listeners:
                listener.on_epoch_end(epoch, logs)


def prune(tuner: keras_tuner.Tuner, name: str, keep: int, running: Any = None) -> None:
    """Deletes the file `name` of each finished trial that is not among the best `keep`."""
    bracket = running and running.hyperparameters.values.get(_BRACKET)
    if bracket is not None and not isinstance(tuner.oracle, keras_tuner.Oracle):
        return  # A worker cannot tell which brackets the others are in.
    spare = {}
    for path in Path(tuner.project_dir).glob(f"trial_*/{name}"):
        try:
            trial = tuner.oracle.get_trial(path.parent.name.removeprefix("trial_"))
        except KeyError:
            continue  # Left by another search.
        may_be_promoted = bracket is not None and trial.hyperparameters[_BRACKET] == bracket
        if trial.status != "RUNNING" and not may_be_promoted:
            spare[trial.trial_id] = path
    # Asked last, so that a trial which another worker ends meanwhile is not lost.
    best = tuner.oracle.get_best_trials(keep)
    # Hyperband loads a promoted trial by way of the one that it continued.
    continued = {trial.hyperparameters.values.get("tuner/trial_id") for trial in best}
    for trial_id in spare.keys() - {trial.trial_id for trial in best} - continued:
        spare[trial_id].unlink(missing_ok=True)


def session_restorer() -> Callable[[], None]:
    """A function that brings back the distribution and dtype policy, which each trial resets."""
    distribution, policy = keras.distribution.distribution(), keras.config.dtype_policy()

    def restore() -> None:
        if keras.distribution.distribution() is None:
            keras.distribution.set_distribution(distribution)
        if keras.config.dtype_policy().name == keras.config.floatx():
            keras.config.set_dtype_policy(policy)

    return restore


def _watches_batches(tuner: keras_tuner.Tuner) -> bool:
    hooks = ("on_batch_begin", "on_batch_end")
    return any(getattr(type(tuner), h) is not getattr(keras_tuner.Tuner, h) for h in hooks)
