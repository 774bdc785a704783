"""Keeps one trial within its time."""

import time
from typing import Any

import keras
import numpy as np

# The pace is judged once, after this share of the time and so many stretches of steps.
_WATCHED, _FEWEST_STRETCHES = 0.05, 3
# The share of the time that is left for ranking and saving.
_RESERVED = 0.1


class TooSlow(Exception):
    """The run will not end in time. A fresh one of so many `epochs` would, unless that is 0."""

    def __init__(self, epochs: int) -> None:
        self.epochs = epochs


class Pace(keras.callbacks.Callback):
    """Times a `fit`, and raises `TooSlow` as soon as it can tell that it would pass `deadline`.

    A run is started again with fewer epochs rather than cut short: its rate decays towards its
    planned end, so no command would give the weights of a cut one.

    Args:
        deadline: On the clock of `time.monotonic`.
        must_end: Whether the run is needed even if it is late.
    """

    needs_every_batch = False

    def __init__(self, deadline: float, must_end: bool) -> None:
        super().__init__()
        self.start, self.deadline, self.must_end = time.monotonic(), deadline, must_end
        self._marks: list[tuple[float, float]] = []
        self._is_judged = False

    @property
    def epoch_seconds(self) -> float:
        """What an epoch takes, by the median stretch: compiling and pauses do not count."""
        if len(self._marks) < 2:
            return 0.0
        seconds, epochs = np.diff(self._marks, axis=0).T
        return float(np.median(seconds / epochs))

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        now, epochs = time.monotonic(), self.params["epochs"]
        done = self._epoch + min((batch + 1) / self.params["steps"], 1)
        if now > self.deadline and done < epochs and not self.must_end:
            raise TooSlow(0)
        self._marks.append((now, done))
        has_seen = now - self._marks[0][0] >= _WATCHED * (self.deadline - self.start)
        if has_seen and len(self._marks) > _FEWEST_STRETCHES and not self._is_judged:
            self._is_judged = True
            self._judge(now, epochs - done)

    def _judge(self, now: float, epochs_left: float) -> None:
        left = self.deadline - now - _RESERVED * max(self.deadline - self.start, 0)
        pace, compiling = self.epoch_seconds, self._marks[0][0] - self.start
        if epochs_left * pace <= max(left, 0):
            return
        fewer = int((left - compiling) / pace)
        if fewer >= 1:
            raise TooSlow(fewer)
        if not self.must_end:
            raise TooSlow(0)
        if epochs_left * pace > compiling + pace:  # Late either way, so take the quicker.
            raise TooSlow(1)
