"""Probabilities."""

import warnings
from typing import Any, Self

import numpy as np

from kgfit.data.dataset import facts_of
from kgfit.models.classic import Classic
from kgfit.prediction.calibration import Calibration, corrupted

#: Where `record.fitted_notes` keeps the calibration.
CALIBRATION = "calibration"


class Calibrating(Classic):
    """The part of `KGEModel` that turns scores into probabilities."""

    def calibrate(self, true_facts: Any, false_facts: Any = None) -> Self:
        """Learns to give probabilities. They are saved with the model, until it trains again.

        A probability holds for facts that come about as the ones given here did, in their mix of
        true and false.

        Args:
            true_facts: Facts that the model was not trained on, such as `graph.valid`.
            false_facts: Facts known to be false. Without them, each true fact is set against a
                copy with a random head or tail. Such copies are easy to tell, so the
                probabilities then overstate how often a plausible new fact is true.
        """
        knowledge, true = self.knowledge, self._ids_of(true_facts)
        is_trained = knowledge.training.contains(true)
        if is_trained.all():
            raise ValueError(
                "Calibrating needs true facts that the model was not trained on, such as "
                f"`graph.valid`, but none of these {len(true):,} is one. See `graph.split`."
            )
        known = knowledge.known.union(true)
        if false_facts is None:
            entities = np.unique(known.facts[:, [0, 2]])
            false = corrupted(true[~is_trained], known, entities, np.random.default_rng(self.seed))
        else:
            false = self._ids_of(false_facts)
            if (is_known := known.contains(false)).any():
                example = self.graph.encode(false[is_known][:1]).labels()[0]
                raise ValueError(
                    f"{is_known.sum():,} of the `false_facts` are known to be true, such as "
                    f"{example}. Take them out."
                )
        if not len(false):
            raise ValueError("There are no false facts to calibrate on. Give some `false_facts`.")
        if is_trained.any():
            warnings.warn(
                f"Left out {is_trained.sum():,} of the {len(true):,} true facts: the model was "
                "trained on them, so they score higher than new facts do.",
                stacklevel=2,
            )
        calibration = Calibration.fitted(self.scorer(), true[~is_trained], false)
        self.record.fitted_notes[CALIBRATION] = calibration._asdict()
        return self

    def predict_proba(self, x: Any) -> np.ndarray:
        """The probabilities `(n,)` that facts are true, in the order given; see `calibrate`."""
        probabilities = self._probabilities(self._ids_of(x))
        if probabilities is None:
            raise ValueError(
                "The model is not calibrated, or its weights have changed since. Call "
                "`model.calibrate(graph.valid)` first."
            )
        return probabilities

    @property
    def is_calibrated(self) -> bool:
        """Whether `calibrate` was called on the present weights."""
        return self._calibration() is not None

    def _calibration(self) -> Calibration | None:
        notes = self.record.fitted_notes
        if CALIBRATION not in notes:
            return None
        calibration = Calibration(**notes[CALIBRATION])
        return calibration if calibration.suits(self.scorer()) else None

    def _probabilities(self, facts: np.ndarray) -> np.ndarray | None:
        calibration = self._calibration()
        return None if calibration is None else calibration.probabilities(self.scorer(), facts)

    def _ids_of(self, facts: Any) -> np.ndarray:
        return np.asarray(self.graph.encode(facts_of(facts)))
