"""How a budget is spent: the default recipe, a climb on short runs, and the winner scaled up."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras_tuner

from kgfit.tuning.moves import completed, ladder_of, moves_from, opposite, setting_of

# The share of the time after the first trial that goes to the climb, and how many runs should fit.
# They are shortened only as far as that needs, since a short run undervalues regularization.
_CLIMBING, _SHORT_RUNS = 0.5, 15
# A short run has at least this share of the default's epochs: fewer say little about a long run.
_SHORTEST = 0.2
# The share of the first trial's time that a shorter run must save.
_LEAST_SAVED = 0.4
# A trial is planned to take at most this share of the time left, as its cost is an estimate.
_MARGIN = 0.85
# The share of the time left for a larger run that leaves room for a still larger one.
_FIRST_GROWTH = 0.3
# The share of the climb that one short run may take, or else twice the time of the run before it.
_SLOWEST = 0.25
# Another loss seldom wins, so it waits until the other moves have lost this much MRR.
_PROMISE_OF_A_LOSS = -0.01


@dataclasses.dataclass(frozen=True)
class Run:
    """A trial as the strategy sees it. `score` is `None` until it has one.

    Attributes:
        move: What led to it from the run numbered `parent`.
        is_short: Whether it belongs to the climb on short runs.
        setup_seconds: What it took beside its epochs: compiling, ranking and saving.
    """

    values: dict[str, Any]
    epochs: int
    move: str = "default"
    parent: int = -1
    is_short: bool = False
    score: float | None = None
    epoch_seconds: float = 0.0
    setup_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return self.setup_seconds + self.epochs * self.epoch_seconds

    @property
    def width_name(self) -> str:
        return next(name for name in self.values if setting_of(name) == "hidden_channels")

    @property
    def width(self) -> int:
        return self.values[self.width_name]

    def epochs_within(self, seconds: float, width: int) -> int:
        """How many epochs a run like this one, of that width, can have."""
        pace = max(self.epoch_seconds * width / self.width, 1e-6)
        return int((seconds - self.setup_seconds) / pace)


class Strategy(NamedTuple):
    """Chooses the next run from those so far alone, so a resumed search carries straight on.

    Attributes:
        epochs: Those of the default recipe.
        most_epochs: The most that a run may have.
    """

    space: keras_tuner.HyperParameters
    runs: Sequence[Run]
    epochs: int
    most_epochs: int

    def next(self, budget: float, left: float) -> tuple[Run, float] | None:
        """The run to start and the seconds that it may take, if any is worth the time `left`."""
        if not self.runs:
            return Run(completed(self.space, {}), self.epochs), left
        if self.runs[0].score is None:
            return None
        climbing = _CLIMBING * (budget - self.runs[0].seconds)
        if left > climbing and (run := self._short_run(climbing, left)):
            return run, min(max(_SLOWEST * climbing, 2 * self.runs[run.parent].seconds), left)
        run = self._long_run(left)
        return (run, left) if run else None

    def _short_run(self, climbing: float, left: float) -> Run | None:
        first = self.runs[0]
        epochs = first.epochs_within(climbing / _SHORT_RUNS, first.width)
        epochs = max(epochs, round(_SHORTEST * self.epochs), 1)
        # Where little would be saved, the first trial serves as the start.
        if (first.epochs - epochs) * first.epoch_seconds < _LEAST_SAVED * first.seconds:
            epochs = first.epochs
        epochs = next((run.epochs for run in self.runs if run.move == "shorten"), epochs)
        if epochs != first.epochs and not any(run.is_short for run in self.runs):
            if first.epochs_within(left, first.width) < epochs:
                return None
            return Run(first.values, epochs, "shorten", 0, is_short=True)
        base = self._best_short()
        runs = (run for run in self._changes(base, epochs, left) if run.width == first.width)
        run = max(runs, key=self._promise, default=None)
        return run and dataclasses.replace(run, is_short=True)

    def _long_run(self, left: float) -> Run | None:
        if grown := self._grown(self._best_short(), left):
            return grown
        base = self._best(range(len(self.runs)))
        runs = self._changes(base, self.runs[base].epochs, left)
        return self._grown(base, left) or max(runs, key=self._promise, default=None)

    def _changes(self, base: int, epochs: int, left: float) -> Iterator[Run]:
        """The new runs, one setting away from `base`, for which there is time."""
        start = self.runs[base]
        for move in moves_from(self.space, start.values):
            run = Run(move.values, epochs, move.name, base)
            if self._is_new(run) and start.epochs_within(_MARGIN * left, run.width) >= epochs:
                yield run

    def _grown(self, base: int, left: float) -> Run | None:
        """`base` with the default's epochs, then as wide as time allows, then with more epochs."""
        start = self.runs[base]
        if any(run.move == "grow" and run.parent == base for run in self.runs):
            return None
        hp = next(hp for hp in self.space.space if hp.name == start.width_name)
        widths = [start.width, *(width for width in ladder_of(hp) if width > start.width)]
        enough = max(start.epochs, self.epochs)
        for seconds, least in (
            (_FIRST_GROWTH * left, 2 * enough),
            (_MARGIN * left, 1.3 * start.epochs),
        ):
            fitting = [w for w in widths if start.epochs_within(seconds, w) >= enough]
            width = max(fitting, default=start.width)
            epochs = min(start.epochs_within(seconds, width), 2 * enough, self.most_epochs)
            run = Run(start.values | {hp.name: width}, epochs, "grow", base)
            if epochs * width >= least * start.width and self._is_new(run):
                return run
        return None

    def _promise(self, candidate: Run) -> float:
        """What this move gained when it was last made, or what undoing it would lose."""
        for run in reversed(self.runs):
            if run.score is not None and candidate.move in (run.move, opposite(run.move)):
                gain = run.score - (self.runs[run.parent].score or 0.0)
                if candidate.move == run.move or gain > 0:
                    return gain if candidate.move == run.move else -gain
        return _PROMISE_OF_A_LOSS if candidate.move.startswith("loss ") else 0.0

    def _is_new(self, candidate: Run) -> bool:
        """A run that had to drop epochs is known by its move."""
        step = candidate.parent, candidate.move
        return not any(
            run.values == candidate.values
            and (run.epochs == candidate.epochs or (run.parent, run.move) == step)
            for run in self.runs
        )

    def _best_short(self) -> int:
        is_shortened = any(run.move == "shorten" and run.score is not None for run in self.runs)
        short = [number for number, run in enumerate(self.runs) if run.is_short]
        return self._best(short if is_shortened else [0, *short])

    def _best(self, numbers: Sequence[int]) -> int:
        return max(numbers, key=lambda number: self.runs[number].score or 0.0)
