"""A run's progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from kgfit.cli.messages import note
from kgfit.workflow import Progress

_SECONDS_BETWEEN_LINES = 10
_LOGGED = {"loss": "loss", "val_mrr": "validation MRR"}


class ShownProgress(Progress):
    """Shows what it hears, inside a `with` block."""

    def __enter__(self) -> Self:
        self._bars = Bars(
            TextColumn("{task.description}"),
            BarColumn(24),
            TextColumn("{task.fields[status]}"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self._stage, self._next_line = "", time.monotonic() + _SECONDS_BETWEEN_LINES
        self._task = self._bars.add_task("Preparing", total=None, status="")
        self._bars.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._bars.stop()

    def note(self, text: str) -> None:
        note(text)

    def advance(self, stage: str, done: float, total: int, logs: dict[str, float]) -> None:
        figures = [f"{title} {logs[name]:.3f}" for name, title in _LOGGED.items() if name in logs]
        status = ", ".join([f"epoch {done}/{total}", *figures]) if total else ""
        if stage == "encoding text":
            status = f"{done:,} of {total:,}"
        heading = stage[:1].upper() + stage[1:]  # A model's name keeps its capitals.
        if stage != self._stage:
            self._bars.remove_task(self._task)
            self._task = self._bars.add_task(heading, total=total or None, status="")
            self._stage = stage
        self._bars.update(self._task, completed=done, status=status)
        if (
            self._bars.disable
            and (logs or stage == "encoding text")
            and time.monotonic() >= self._next_line
        ):
            note(f"{heading}: {status}")
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
