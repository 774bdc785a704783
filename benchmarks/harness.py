"""Clocks and memory gauges. A peer's environment needs only the standard library for them."""

import contextlib
import gc
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

#: Called with the amount of work just done. It raises `Finished` when it has seen enough.
Tick = Callable[[float], None]

_SAMPLES, _FEWEST_SAMPLES = 6, 3
# Work that takes longer than this is not repeated for the sake of a spread.
_PATIENCE = 10.0


class Finished(Exception):
    """Ends a contender's loop, from however deep in its library."""


def spread(values: Sequence[float]) -> dict[str, float]:
    return {
        "median": statistics.median(values),
        "low": min(values),
        "high": max(values),
        "samples": len(values),
    }


class Stopwatch:
    """A `Tick` that samples a rate for about `seconds`.

    The first work is a warm-up, timed apart. A tick of no work before it restarts that clock.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds, self.rates = seconds, []
        self.first_seconds = self.first_work = self._work = self._elapsed = 0.0
        self._mark = perf_counter()

    def __call__(self, work: float) -> None:
        now = perf_counter()
        passed = now - self._mark
        if not self.first_work:
            self.first_seconds, self.first_work, self._mark = passed, work, now
            return
        self._work += work
        if passed < self.seconds / _SAMPLES:
            return
        self.rates.append(self._work / passed)
        self._work, self._mark, self._elapsed = 0.0, now, self._elapsed + passed
        is_enough = len(self.rates) >= _FEWEST_SAMPLES or self._elapsed >= _PATIENCE
        if is_enough and self._elapsed >= self.seconds:
            raise Finished


def measure(loop: Callable[[Tick], Any], seconds: float) -> dict[str, Any]:
    """Runs an endless `loop` that ticks.

    Returns its `rate` in work a second, and as `compile` the seconds by which the work up to the
    first tick took longer than that rate explains.
    """
    watch = Stopwatch(seconds)
    with contextlib.suppress(Finished):
        loop(watch)
    rate = spread(watch.rates)
    extra = watch.first_seconds - watch.first_work / rate["median"]
    return {"rate": rate, "compile": max(extra, 0.0)}


def repeat(function: Callable[[], Any], work: float, tick: Tick) -> None:
    """The loop of a function that does the same `work` in each call."""
    while True:
        function()
        tick(work)


def peak_gigabytes() -> float:
    """This process's largest resident set since its start or `reset_peak`, on Linux."""
    # `getrusage` would report the parent's peak where that is higher, and cannot be reset.
    kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(kilobytes) * 1024 / 1e9


def reset_peak() -> None:
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
