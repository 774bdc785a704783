"""Probabilities from true and false facts that the user gave."""

import warnings
from typing import NamedTuple

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.directions import both_ways
from kgfit.data.knowledge import Knowledge
from kgfit.inference.chances import sigmoid
from kgfit.inference.scorers import Scorer

# How firmly each relation is tied to the curve that all share, and that curve to a flat one.
_RELATION_PRIOR, _SHARED_PRIOR = 1.0, 0.01


class Calibration(NamedTuple):
    """A fact's log-odds are `weights[relation] @ [its tail's score, its head's score, 1]`.

    Attributes:
        weights: `(num_relations, 3)`.
    """

    weights: np.ndarray

    @classmethod
    def fitted(cls, scorer: Scorer, true: np.ndarray, false: np.ndarray) -> Calibration:
        from kgfit.inference.regression import Cases, Regression  # It imports SciPy, which is slow.

        facts = np.concatenate([true, false])
        ones, is_true = np.ones(len(facts)), np.arange(len(facts)) < len(true)
        cases = Cases(
            np.column_stack([ones, _scores(scorer, facts)]), facts[:, 1], is_true, ones, 0 * ones
        )
        priors = np.full(3, _SHARED_PRIOR), np.full(3, _RELATION_PRIOR)
        return cls(np.roll(Regression(cases, scorer.num_relations, *priors).fitted(), -1, axis=1))

    def probabilities(self, scorer: Scorer, facts: np.ndarray) -> np.ndarray:
        weights = self.weights[facts[:, 1]]
        return sigmoid((weights[:, :2] * _scores(scorer, facts)).sum(axis=1) + weights[:, 2])


def unlearned(knowledge: Knowledge, true: np.ndarray) -> np.ndarray:
    """Those of the `true` facts that the model was not trained on. There must be some."""
    is_trained = knowledge.training.contains(true)
    if is_trained.all():
        raise ValueError(
            "Calibrating needs true facts that the model was not trained on, such as "
            f"`graph.valid`, but none of these {len(true):,} is one. See `graph.split`."
        )
    if is_trained.any():
        warnings.warn(
            f"Left out {is_trained.sum():,} of the {len(true):,} true facts: the model was "
            "trained on them, so they score higher than new facts do.",
            stacklevel=3,
        )
    return true[~is_trained]


def check_false(knowledge: Knowledge, true: np.ndarray, false: np.ndarray) -> None:
    """Refuses `false` facts if there are none, or if any is known to be true."""
    if not len(false):
        raise ValueError("There are no false facts to calibrate on. Give some `false_facts`.")
    if (is_known := knowledge.known.union(true).contains(false)).any():
        example = knowledge.graph.encode(false[is_known][:1]).labels()[0]
        raise ValueError(
            f"{is_known.sum():,} of the `false_facts` are known to be true, such as "
            f"{example}. Take them out."
        )


def _scores(scorer: Scorer, facts: np.ndarray) -> np.ndarray:
    """`(n, 2)`: with learned inverses, a fact has one score from each end."""
    scores = scorer.triplets(both_ways(facts, scorer.num_relations))
    if not np.isfinite(scores).all():
        raise NonFiniteError("Some scores are NaN or infinite, so they give no probability.")
    return scores.reshape(2, -1).T.astype(np.float64)
