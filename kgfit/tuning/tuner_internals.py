"""All that kgfit uses of KerasTuner beyond its public API. `tests/tuning` names each of them."""

import json
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner.engine.hyperparameters import Choice, Fixed, Float, HyperParameter, Int
from keras_tuner.engine.trial import Trial, TrialStatus

from kgfit.storage.atomic import replacing

__all__ = [
    "Choice",
    "DurableOracle",
    "Fixed",
    "Float",
    "HyperParameter",
    "Int",
    "Trial",
    "TrialStatus",
    "resume_grid",
]


class DurableOracle(keras_tuner.Oracle):
    """KerasTuner writes its files in place, so a kill or a full disk could lose the search."""

    def save(self) -> None:
        _write(self.get_state(), Path(self._get_oracle_fname()))

    def _save_trial(self, trial: Trial) -> None:
        _write(trial.get_state(), Path(self._get_trial_dir(trial.trial_id), "trial.json"))

    def resume(self) -> None:
        """Takes up the search in the project's folder, if there is one."""
        if (path := Path(self._get_oracle_fname())).exists():
            # `reload` would take brackets in the folder's name for a pattern.
            trials = map(Trial.load, map(str, sorted(path.parent.glob("trial_*/trial.json"))))
            self.trials |= {trial.trial_id: trial for trial in trials}
            self.reload()


def resume_grid(oracle: keras_tuner.Oracle) -> None:
    """`GridSearch` does not save the order of its trials, and fails without it once resumed."""
    if order := getattr(oracle, "_ordered_ids", None):
        for trial_id in oracle.start_order:
            if trial_id not in order._data_to_index:
                order.insert(trial_id)


def _write(state: dict[str, Any], path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(state))
