"""From scores to probabilities: a logistic regression, adjusted for each relation."""

from typing import Any, NamedTuple

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.directions import both_ways
from kgfit.data.knowledge import FactIndex
from kgfit.ranking.scorers import ModelScorer

# How firmly each relation is tied to the curve that all share, and that curve to a flat one.
_RELATION_PRIOR, _SHARED_PRIOR = 1.0, 0.01
_DRAWS = 20


class Calibration(NamedTuple):
    """A fact's log-odds are `weights[relation] @ [its tail's score, its head's score, 1]`.

    Attributes:
        weights: `(num_relations, 3)`.
        fingerprint: Of the model that the weights were fitted to.
    """

    weights: Any
    fingerprint: Any

    @classmethod
    def fitted(cls, scorer: ModelScorer, true: np.ndarray, false: np.ndarray) -> "Calibration":
        facts = np.concatenate([true, false])
        scores = _scores(scorer, facts)
        centre, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-6)
        features = np.column_stack([(scores - centre) / spread, np.ones(len(facts))])
        is_true = np.arange(len(facts)) < len(true)
        weights = _regression(features, facts[:, 1], is_true, scorer.num_relations)
        weights[:, :2] /= spread
        weights[:, 2] -= weights[:, :2] @ centre
        return cls(weights.tolist(), fingerprint(scorer).tolist())

    def suits(self, scorer: ModelScorer) -> bool:
        """Whether the model still scores as it did. A hand-written loop leaves no other trace."""
        return agree(fingerprint(scorer), np.array(self.fingerprint))

    def probabilities(self, scorer: ModelScorer, facts: np.ndarray) -> np.ndarray:
        weights = np.array(self.weights)[facts[:, 1]]
        return _sigmoid((weights[:, :2] * _scores(scorer, facts)).sum(axis=1) + weights[:, 2])


def fingerprint(scorer: ModelScorer) -> np.ndarray:
    """The scores of a few fixed triplets, spread over the ids."""
    sizes = [scorer.num_nodes, scorer.num_relations, scorer.num_nodes]
    triplets = np.arange(1, 17)[:, None] * [7_368_787, 1, 15_485_863] % sizes
    return scorer.triplets(triplets.astype(np.int32))


def agree(scores: np.ndarray, others: np.ndarray) -> bool:
    """Whether two fingerprints differ by no more than two backends' or devices' rounding."""
    return bool(np.abs(scores - others).max() <= 2e-3 * np.abs(others).max())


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


def _scores(scorer: ModelScorer, facts: np.ndarray) -> np.ndarray:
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
