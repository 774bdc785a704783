"""From scores to probabilities: a logistic regression, adjusted for each relation."""

import warnings
from typing import NamedTuple

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.directions import both_ways
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.inference.scorers import Scorer

# How firmly each relation is tied to the curve that all share, and that curve to a flat one.
_RELATION_PRIOR, _SHARED_PRIOR = 1.0, 0.01
_DRAWS = 20


class Calibration(NamedTuple):
    """A fact's log-odds are `weights[relation] @ [its tail's score, its head's score, 1]`.

    Attributes:
        weights: `(num_relations, 3)`.
    """

    weights: np.ndarray

    @classmethod
    def checked(
        cls,
        scorer: Scorer,
        knowledge: Knowledge,
        true: np.ndarray,
        false: np.ndarray | None,
        seed: int,
    ) -> "Calibration":
        """Fitted to those of the `true` facts that are held out, and to `false` or drawn ones."""
        is_trained = knowledge.training.contains(true)
        if is_trained.all():
            raise ValueError(
                "Calibrating needs true facts that the model was not trained on, such as "
                f"`graph.valid`, but none of these {len(true):,} is one. See `graph.split`."
            )
        known = knowledge.known.union(true)
        if false is None:
            entities = np.unique(known.facts[:, [0, 2]])
            false = corrupted(true[~is_trained], known, entities, np.random.default_rng(seed))
        elif (is_known := known.contains(false)).any():
            example = knowledge.graph.encode(false[is_known][:1]).labels()[0]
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
                stacklevel=3,
            )
        return cls.fitted(scorer, true[~is_trained], false)

    @classmethod
    def fitted(cls, scorer: Scorer, true: np.ndarray, false: np.ndarray) -> "Calibration":
        facts = np.concatenate([true, false])
        scores = _scores(scorer, facts)
        centre, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-6)
        features = np.column_stack([(scores - centre) / spread, np.ones(len(facts))])
        is_true = np.arange(len(facts)) < len(true)
        weights = _regression(features, facts[:, 1], is_true, scorer.num_relations)
        weights[:, :2] /= spread
        weights[:, 2] -= weights[:, :2] @ centre
        return cls(weights)

    def probabilities(self, scorer: Scorer, facts: np.ndarray) -> np.ndarray:
        weights = self.weights[facts[:, 1]]
        return _sigmoid((weights[:, :2] * _scores(scorer, facts)).sum(axis=1) + weights[:, 2])


def corrupted(
    true: np.ndarray, known: FactIndex, entities: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """For each fact, one that is not `known`, with its head or its tail drawn from `entities`."""
    false = true.copy()
    for _ in range(_DRAWS):
        rows = np.flatnonzero(known.contains(false))
        false[rows] = true[rows]
        false[rows, random.choice([0, 2], len(rows))] = random.choice(entities, len(rows))
    return false[~known.contains(false)]


def _scores(scorer: Scorer, facts: np.ndarray) -> np.ndarray:
    """`(n, 2)`: with learned inverses, a fact has one score from each end."""
    scores = scorer.triplets(both_ways(facts, scorer.num_relations))
    if not np.isfinite(scores).all():
        raise NonFiniteError("Some scores are NaN or infinite, so they give no probability.")
    return scores.reshape(2, -1).T.astype(np.float64)


def _regression(
    features: np.ndarray, groups: np.ndarray, is_true: np.ndarray, num_groups: int
) -> np.ndarray:
    """Each group's weights: a shared row plus a row of its own, under Gaussian priors."""
    from scipy.optimize import minimize  # Slow to import, and seldom needed.

    priors = np.array([_SHARED_PRIOR] + [_RELATION_PRIOR] * num_groups)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        rows = flat.reshape(1 + num_groups, -1)
        logits = (features * (rows[0] + rows[1 + groups])).sum(axis=1)
        slopes = features.T * (_sigmoid(logits) - is_true)
        own = np.stack([np.bincount(groups, slope, num_groups) for slope in slopes], axis=1)
        value = (np.logaddexp(0, logits) - logits * is_true).sum() + (priors * rows**2).sum() / 2
        return value, (np.vstack([own.sum(axis=0), own]) + priors * rows).ravel()

    start = np.zeros(len(priors) * features.shape[1])
    rows = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(len(priors), -1)
    return rows[0] + rows[1:]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
