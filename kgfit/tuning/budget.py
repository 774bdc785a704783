"""The tuner behind `kgfit tune`: the best model that so many minutes can find."""

import gc
import time
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np

from kgfit import checks
from kgfit.data.knowledge import Knowledge
from kgfit.models import KGEModel, ModelState, load
from kgfit.tuning.hooks import prune
from kgfit.tuning.hypermodel import EPOCHS, KGEHyperModel
from kgfit.tuning.moves import ladder_of, setting_of
from kgfit.tuning.oracle import MOVE, PARENT, SECONDS, BudgetOracle
from kgfit.tuning.pace import Pace, TooSlow
from kgfit.tuning.tuner_internals import Trial, TrialStatus
from kgfit.workflow import Progress

_MODEL_FILE = "model.keras"
# Unless the space sets the epochs, a trial may have up to this many times the default's.
_LONGEST = 8
# Validation facts × entities that a trial scores, and the fewest facts that it ranks.
_MOST_PAIRS, _FEWEST_FACTS = 2 * 10**8, 1000


class BudgetSearch(keras_tuner.Tuner):
    """Trains the default recipe, improves on it in short runs, and scales the winner up.

    A trial is scored by the validation MRR after its last epoch, so `hypermodel.plan(hp)` gives
    its weights again. `search()` needs no arguments, and resumes a search of the same graph and
    space in `directory`.

    Args:
        minutes: The budget, over all resumes. The first trial always has at least one epoch.
        max_trials: A second limit.
        progress: Hears of each epoch and trial.
        **kwargs: `directory`, `project_name` and `overwrite`, as for any tuner.
    """

    def __init__(
        self,
        hypermodel: KGEHyperModel,
        minutes: float,
        max_trials: int | None = None,
        progress: Progress | None = None,
        **kwargs: Any,
    ) -> None:
        seconds, graph = 60 * checks.positive("minutes", minutes), hypermodel.graph
        if max_trials is not None:
            checks.whole("max_trials", max_trials)
        if not len(graph.valid):
            raise ValueError("A search needs validation facts, but the graph's split has none.")
        count = max(_MOST_PAIRS // graph.num_nodes, _FEWEST_FACTS)
        rows = np.random.default_rng(0).permutation(len(graph.valid))[:count]
        self.validation, self.progress = graph.valid[np.sort(rows)], progress or Progress()

        oracle = BudgetOracle(seconds, *_epochs(hypermodel), max_trials)
        super().__init__(oracle, hypermodel, **{"project_name": hypermodel.name} | kwargs)
        if self.oracle is oracle:  # And not a worker's line to the chief.
            oracle.resume()
            hypermodel.plan(oracle.get_space())  # Refuses another search's folder.
            if oracle.end_order:
                self.progress.note(f"Resuming the search after trial {len(oracle.end_order)}.")

    def save(self) -> None:
        """The oracle holds all the state."""
        if isinstance(self.oracle, BudgetOracle):
            self.oracle.save()

    def run_trial(self, trial: Trial, *args: Any, **kwargs: Any) -> dict[str, float]:
        values = trial.hyperparameters.values
        deadline = time.monotonic() + values[SECONDS]
        while True:
            pace = Pace(deadline, must_end=values[PARENT] < 0)
            try:
                metrics = self._train(trial, pace, *args, **kwargs)
                break
            except TooSlow as slow:
                if not slow.epochs:
                    metrics = {"val_mrr": 0.0, "out_of_time": 1.0}
                    break
                self.progress.note(
                    f"{_title(trial)} has time for {slow.epochs} of its {values[EPOCHS]} epochs."
                )
                values[EPOCHS] = slow.epochs
        setup = max(time.monotonic() - pace.start - values[EPOCHS] * pace.epoch_seconds, 0.0)
        return metrics | {"epoch_seconds": pace.epoch_seconds, "setup_seconds": setup}

    def _train(self, trial: Trial, pace: Pace, *args: Any, **kwargs: Any) -> dict[str, float]:
        gc.collect()  # A model is part of reference cycles, so the last one's tables live on.
        hp, epochs = trial.hyperparameters, trial.hyperparameters[EPOCHS]
        self.progress.advance(_title(trial), 0, epochs, {})
        model = self.hypermodel.build(hp)
        shown = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda epoch, logs: self.progress.advance(
                _title(trial), epoch + 1, epochs, logs
            )
        )
        options = {"validation_data": self.validation, "verbose": 0} | kwargs
        options |= {"callbacks": [pace, shown, *kwargs.get("callbacks", ())]}
        result = self.hypermodel.fit(
            hp, model, *args, epochs=epochs, validation_freq=epochs, **options
        )
        if isinstance(result, dict):
            return result
        model.save(self._model_file(trial))
        return {name: values[-1] for name, values in result.history.items()}

    def on_trial_end(self, trial: Trial) -> None:
        super().on_trial_end(trial)
        prune(self, _MODEL_FILE, self.hypermodel.keep)
        self.progress.note(self._described(self.oracle.get_trial(trial.trial_id)))

    def load_model(self, trial: Trial) -> KGEModel:
        if not self._model_file(trial).exists():
            raise FileNotFoundError(
                f"There is no model of this trial. {self._described(trial)} "
                f"Only the best {self.hypermodel.keep} that ran to their end keep theirs."
            )
        model = load(self._model_file(trial))
        # The same facts may have been given other labels or names since.
        ModelState.of(model).know(Knowledge(self.hypermodel.graph, model.knowledge.fitted))
        return model

    def _model_file(self, trial: Trial) -> Path:
        return Path(self.get_trial_dir(trial.trial_id), _MODEL_FILE)

    def _described(self, trial: Trial) -> str:
        values = trial.hyperparameters.values
        plan = self.hypermodel.plan(trial.hyperparameters)
        epochs = values[EPOCHS]
        changed, settings = values[MOVE].partition(" ")[0], {"model": plan.model, **plan.recipe}
        parts = [
            f"{plan.options['hidden_channels']} channels",
            f"{epochs} epoch{'s' * (epochs > 1)}",
        ]
        if values[PARENT] >= 0:
            change = f" with {changed}={settings[changed]}" if changed in settings else ""
            parts.insert(0, f"from {values[PARENT] + 1}{change}")
        if trial.status != TrialStatus.COMPLETED:
            outcome = f"failed: {(trial.message or 'see its worker').strip().splitlines()[-1]}"
        elif mishaps := [
            name for name in ("diverged", "out_of_time") if trial.metrics.exists(name)
        ]:
            outcome = mishaps[0].replace("_", " ")
        else:
            outcome = f"validation MRR {trial.score:.4f}"
        return f"{_title(trial)} ({', '.join(parts)}): {outcome.rstrip('.')}."


def _epochs(hypermodel: KGEHyperModel) -> tuple[int, int]:
    """The epochs of the default recipe, and the most that a trial may have."""
    hp = keras_tuner.HyperParameters()
    usual = hypermodel.build(hp).recipe.epochs_for(len(hypermodel.graph.train))
    given = [ladder_of(own)[-1] for own in hp.space if setting_of(own.name) == "epochs"]
    return usual, max(given, default=_LONGEST * usual)


def _title(trial: Trial) -> str:
    return f"Trial {int(trial.trial_id) + 1}"
