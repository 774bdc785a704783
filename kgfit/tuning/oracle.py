"""The oracle that keeps a search's clock, and hands out the trials that `Strategy` chooses."""

import time
from typing import Any

import keras_tuner

from kgfit.tuning.hypermodel import EPOCHS
from kgfit.tuning.moves import completed
from kgfit.tuning.strategy import Run, Strategy
from kgfit.tuning.tuner_internals import DurableOracle, Trial, TrialStatus

#: Among a trial's values: the seconds that it may take, and how it came about.
SECONDS, MOVE, PARENT, IS_SHORT = "tuner/seconds", "tuner/move", "tuner/parent", "tuner/is_short"


class BudgetOracle(DurableOracle):
    """Maximises `val_mrr` within `seconds`, which count from the first trial and across resumes.

    Args:
        epochs, most_epochs: As in `Strategy`.
    """

    def __init__(
        self, seconds: float, epochs: int, most_epochs: int, max_trials: int | None = None
    ) -> None:
        super().__init__(keras_tuner.Objective("val_mrr", "max"), max_trials)
        self.seconds, self.epochs, self.most_epochs = seconds, epochs, most_epochs
        self.verbose = 0
        self._spent_before = 0.0
        self._start: float | None = None

    @property
    def spent(self) -> float:
        """The seconds of the budget that are gone."""
        return self._spent_before + (time.monotonic() - self._start if self._start else 0.0)

    @keras_tuner.synchronized
    def create_trial(self, tuner_id: str) -> Trial:
        self._start = self._start or time.monotonic()
        trial = super().create_trial(tuner_id)
        if trial.status == TrialStatus.RUNNING:
            # One that is resumed may have been planned under a larger budget.
            values = trial.hyperparameters.values
            values[SECONDS] = float(min(values[SECONDS], self.seconds - self.spent))
        return trial

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        runs = [self._as_run(self.trials[started]) for started in self.start_order]
        strategy = Strategy(self.hyperparameters, runs, self.epochs, self.most_epochs)
        if chosen := strategy.next(self.seconds, self.seconds - self.spent):
            run, seconds = chosen
            own = {EPOCHS: run.epochs, MOVE: run.move, PARENT: run.parent, IS_SHORT: run.is_short}
            return {"status": TrialStatus.RUNNING, "values": run.values | own | {SECONDS: seconds}}
        if not self.ongoing_trials:
            return {"status": TrialStatus.STOPPED}
        time.sleep(0.1)  # An idle worker asks again at once.
        return {"status": TrialStatus.IDLE}

    def _as_run(self, trial: Trial) -> Run:
        values, measured = trial.hyperparameters.values, []
        if trial.status == TrialStatus.COMPLETED:
            names = "val_mrr", "epoch_seconds", "setup_seconds"
            measured = [float(trial.metrics.get_last_value(name)) for name in names]
        own = (values[name] for name in (EPOCHS, MOVE, PARENT, IS_SHORT))
        return Run(completed(self.hyperparameters, values), *own, *measured)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"spent": self.spent}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._spent_before = state["spent"]
