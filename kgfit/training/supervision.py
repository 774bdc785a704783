"""The callbacks of one `fit`: kgfit's own, and the user's arranged so that they see the metrics."""

import contextlib
import math
import re
import signal
import threading
from collections.abc import Iterator
from typing import Any

import keras
from keras.callbacks import BackupAndRestore, Callback, CSVLogger, EarlyStopping, ModelCheckpoint

from kgfit.backend.state import ModelState
from kgfit.callbacks import RankingMetrics
from kgfit.checks import NonFiniteError
from kgfit.data.dataset import TripletDataset
from kgfit.training.updates import steps_of

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_KEEPERS = (BackupAndRestore, EarlyStopping, ModelCheckpoint)
_METRIC = re.compile(r"(mrr|mean_rank|hits_at_\d+)$")
_NO_VALIDATION = "Pass `validation_data=` or add `RankingMetrics`, and monitor 'val_mrr'."


class _Supervisor(Callback):
    """Orders each epoch's facts, stops at a NaN, and keeps the model's history."""

    def __init__(self, dataset: TripletDataset, callbacks: list[Callback]) -> None:
        super().__init__()
        self.dataset = dataset
        self.stepwise = any(map(_watches_batches, callbacks))
        self.keeps_weights = any(isinstance(callback, _KEEPERS) for callback in callbacks)
        self.in_step = self.interrupted = False

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        self.epoch, self._state = epoch, ModelState.of(self.model)
        self.dataset.first_step = steps_taken(self.model.optimizer)

    def on_train_batch_begin(self, batch: int, logs: dict | None = None) -> None:
        self.in_step = True
        self._state.weights_will_change()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.in_step = False
        if self.stepwise:
            # On JAX this fetches the weights, for callbacks that hold the model by another name.
            _ = self.model
        if self.interrupted:
            raise KeyboardInterrupt
        check_loss(logs["loss"], f"epoch {self.epoch + 1}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.keeps_weights:
            # Refuses weights that the last step made NaN, which no loss has shown yet.
            ModelState.of(self.model).scorer()
        self._state.record.history.append({name: float(value) for name, value in logs.items()})

    def on_signal(self, *_: Any) -> None:
        """During a step the weights are with the backend, so Ctrl-C waits for its end."""
        if self.interrupted or not self.in_step:
            raise KeyboardInterrupt
        self.interrupted = True


class Supervision(keras.callbacks.CallbackList):
    """Runs the ranking callbacks first, and the monitors only when their metric is there."""

    def __init__(self, callbacks: list[Callback], dataset: TripletDataset, **options: Any) -> None:
        self.rankers = [c for c in callbacks if isinstance(c, RankingMetrics)]
        others = [c for c in callbacks if not isinstance(c, RankingMetrics)]
        self.supervisor = _Supervisor(dataset, callbacks)
        # A callback of the user's own may log anything.
        stock = all(_is_stock(callback) for callback in others)
        for callback in others:
            if hasattr(callback, "monitor_op"):
                self._point(callback, must_be_ours=stock)
        super().__init__(
            [*self.rankers, self.supervisor, *others],
            add_history=True,
            add_progbar=options["verbose"] != 0,
            steps=len(dataset),
            **options,
        )

    def _point(self, callback: Any, must_be_ours: bool) -> None:
        """Tells a monitoring callback which way is better, which Keras cannot know."""
        ranked = [name for ranker in self.rankers for name in ranker.names]
        if callback.monitor == "val_loss" and ranked:
            callback.monitor, callback.mode = "val_mrr" if "val_mrr" in ranked else ranked[0], "max"
        is_logged = callback.monitor in ("loss", "learning_rate", *ranked)
        if must_be_ours and not is_logged and getattr(callback, "save_best_only", True):
            way_out = f"Choose from {', '.join(ranked)} and loss." if ranked else _NO_VALIDATION
            raise ValueError(
                f"{type(callback).__name__} monitors {callback.monitor!r}, which nothing logs. "
                + way_out
            )
        if callback.mode == "auto" and (name := _METRIC.search(callback.monitor)):
            callback.mode = "min" if name[0] == "mean_rank" else "max"

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # Keras counts an epoch's last call into the backend as a full one.
        super().on_train_batch_end(min(batch, self.params["steps"] - 1), logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs = {name: float(value) for name, value in logs.items()}
        absent = {name for r in self.rankers if not r.is_due(epoch) for name in r.names}
        if due := [ranker for ranker in self.rankers if ranker.is_due(epoch)]:
            self.on_test_begin()  # As around Keras's validation, which `SwapEMAWeights` relies on.
            for ranker in due:
                ranker.on_epoch_end(epoch, logs)
            self.on_test_end({k.removeprefix("val_"): v for k, v in logs.items() if k != "loss"})
        for callback in self.callbacks:
            if callback in due:
                continue
            # Without its metric, `ModelCheckpoint` would save over the best model.
            waits = getattr(callback, "monitor", None) in absent
            if waits and getattr(callback, "save_best_only", True):
                continue
            if isinstance(callback, CSVLogger) and callback.keys is None:
                callback.keys = sorted({*logs, *absent})
            callback.on_epoch_end(epoch, logs)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """When training is cut short, still restores the best weights and closes the log."""
        defers = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if defers:
            signal.signal(signal.SIGINT, self.supervisor.on_signal)
        try:
            yield
        except KeyboardInterrupt, NonFiniteError:
            for callback in self.callbacks:
                if isinstance(callback, EarlyStopping) or getattr(callback, "csv_file", None):
                    callback.on_train_end()
            raise
        finally:
            if defers:
                signal.signal(signal.SIGINT, signal.default_int_handler)


def listed(callbacks: Any) -> list[Callback]:
    """The `callbacks` argument of `fit`, as a new flat list."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        callbacks = callbacks.callbacks
    callbacks = keras.tree.flatten(callbacks) if callbacks else []
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise ValueError(f"`callbacks` must hold Keras callbacks, but one is {callback!r}.")
    return callbacks


def check_loss(loss: float, when: str) -> None:
    """Stops training at a loss that is not a number."""
    if not math.isfinite(loss):
        raise NonFiniteError(
            f"Training stopped: the loss became NaN or infinite in {when}. Call "
            "`reset_parameters()`, compile with a lower learning rate, and train again."
        )


def steps_taken(optimizer: keras.Optimizer) -> int:
    """`steps_of(optimizer)`, on the host."""
    return int(keras.ops.convert_to_numpy(steps_of(optimizer)))


def _is_stock(callback: Callback) -> bool:
    is_keras = type(callback).__module__.startswith("keras.")
    return is_keras and not isinstance(callback, keras.callbacks.LambdaCallback)


def _watches_batches(callback: Callback) -> bool:
    """Whether a callback needs to be called around every single batch."""
    if isinstance(callback, keras.callbacks.ProgbarLogger | keras.callbacks.TerminateOnNaN):
        return False
    if getattr(callback, "save_freq", None) == "epoch":
        return False
    if not getattr(callback, "needs_every_batch", True):
        return False
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)
        for hook in _BATCH_HOOKS
    )
