"""The step that `fit` and `train_on_batch` run, and when it must be compiled again."""

import math
from typing import Any

import keras
import numpy as np

from kgfit import backend, tables
from kgfit.backend import Tensor
from kgfit.data.dataset import TripletDataset
from kgfit.models.compiling import Compiling
from kgfit.training.footprint import require_step
from kgfit.training.step import Step

# Steps to a call into the backend: enough to hide its cost, few enough for Ctrl-C to be quick.
_MOST_STEPS = 32


class Stepping(Compiling):
    """The part of `KGEModel` that owns its training step."""

    _step: Any

    def _prepare_step(self, dataset: TripletDataset, stepwise: bool, run: range | None) -> None:
        """Makes the step, unless the last one, already compiled, still fits."""
        steps = self._execution["steps_per_execution"]
        if steps == "auto":
            is_compiled = backend.NAME != "torch" and not self.run_eagerly
            most = _MOST_STEPS if is_compiled and not (stepwise or self.overrides("encode")) else 1
            steps = math.ceil(len(dataset) / math.ceil(len(dataset) / most))
        size = dataset.batch_size
        if not (
            self._has_step("fit", steps) and (self._step.batch_size, self._step.run) == (size, run)
        ):
            self._make_step("fit", steps, size, self.knowledge.degrees, run)

    def _has_step(self, caller: str, steps: int) -> bool:
        return self._step is not None and self._step.shape == self._step_shape(caller, steps)

    def _step_shape(self, caller: str, steps: int) -> tuple:
        return caller, steps, [id(variable) for variable in self.trainable_variables]

    def _make_step(
        self,
        caller: str,
        steps: int,
        batch_size: int,
        degrees: np.ndarray,
        run: range | None = None,
    ) -> None:
        require_step(self, batch_size)
        tables.prepare_for_steps([*self.trainable_variables, *self.optimizer.variables])
        self._step = Step(self, self.recipe, batch_size, degrees, run)
        self._step.shape = self._step_shape(caller, steps)
        self.steps_per_execution, self.train_function = steps, None

    def _train_on(self, data: Any) -> dict[str, Tensor]:
        batch = keras.utils.unpack_x_y_sample_weight(data)[0]
        loss, weight = self._step(batch)
        self._loss_tracker.update_state(loss, sample_weight=weight)
        return {"loss": self._loss_tracker.result()}
