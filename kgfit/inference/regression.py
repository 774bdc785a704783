"""A logistic regression in which each relation adjusts the weights that all share."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

_MOST_STEPS, _LEAST_GAIN = 40, 0.1


class Cases(NamedTuple):
    """Facts that are marked true or not.

    Attributes:
        features: `(n, features)`, of which the first is 1.
        counts: How many cases each stands for.
        offsets: Added to each one's log-odds.
    """

    features: np.ndarray
    relations: np.ndarray
    is_true: np.ndarray
    counts: np.ndarray
    offsets: np.ndarray

    def where(self, rows: np.ndarray) -> Cases:
        return Cases(*(column[rows] for column in self))


class Regression:
    """Newton's method under Gaussian priors, on standardised features.

    Args:
        shared_priors: `(features,)`, how firmly each shared weight is tied to zero.
        own_priors: The same for a relation's own weights, of the leading features.
    """

    def __init__(
        self, cases: Cases, num_relations: int, shared_priors: np.ndarray, own_priors: np.ndarray
    ) -> None:
        self._centres = cases.features.mean(axis=0, dtype=float)
        self._spreads = np.maximum(cases.features.std(axis=0, dtype=float), 0.05)
        self._centres[0], self._spreads[0] = 0, 1
        self._cases = cases._replace(features=(cases.features - self._centres) / self._spreads)
        self._shared_priors, self._own_priors = shared_priors, own_priors
        self._shared = np.zeros(len(shared_priors))
        # From even odds, Newton's method would take a step for each factor of e.
        true, false = cases.is_true, ~cases.is_true
        if true.any() and false.any():
            rivals = cases.counts[false] @ np.exp(cases.offsets[false])
            self._shared[0] = np.log(cases.counts[true].sum() / rivals)
        self._own = np.zeros((num_relations, len(own_priors)))

    def fitted(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The weights `(relations, features)` for these `rows`. It starts from the last fit."""
        cases = self._cases if rows is None else self._cases.where(rows)
        loss = self._loss(cases, self._shared, self._own)
        for _ in range(_MOST_STEPS):
            shared_step, own_step = self._step(cases)
            for length in 0.5 ** np.arange(20):
                shared, own = self._shared - length * shared_step, self._own - length * own_step
                if (gain := loss - self._loss(cases, shared, own)) >= 0:
                    self._shared, self._own, loss = shared, own, loss - gain
                    break
            if gain < _LEAST_GAIN:
                break
        weights = np.tile(self._shared, (len(self._own), 1))
        weights[:, : len(self._own_priors)] += self._own
        weights /= self._spreads
        weights[:, 0] -= weights @ self._centres
        return weights

    def _logits(self, cases: Cases, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        adjustments = (cases.features[:, : own.shape[1]] * own[cases.relations]).sum(axis=1)
        return cases.features @ shared + adjustments + cases.offsets

    def _loss(self, cases: Cases, shared: np.ndarray, own: np.ndarray) -> float:
        logits = self._logits(cases, shared, own)
        prior = self._shared_priors @ shared**2 + (self._own_priors * own**2).sum()
        return cases.counts @ (np.logaddexp(0, logits) - logits * cases.is_true) + prior / 2

    def _step(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """Relations share no case, so each one's weights are eliminated by a small solve."""
        features, (num_relations, size) = cases.features, self._own.shape
        chances = expit(self._logits(cases, self._shared, self._own))
        errors = cases.counts * (chances - cases.is_true)
        # With the root on both sides the product is symmetric, and takes half the time.
        roots = np.sqrt(cases.counts * chances * (1 - chances))[:, None]
        curved = features * roots
        columns = (size * cases.relations[:, None] + np.arange(size)).ravel()
        starts, shape = size * np.arange(len(features) + 1), (num_relations * size, len(features))

        def by_relation(values: np.ndarray) -> sparse.csc_array:
            return sparse.csc_array((values.ravel(), columns, starts), shape)

        cross = (by_relation(curved[:, :size]) @ curved).reshape(num_relations, size, -1)
        own_slopes = (by_relation(features[:, :size]) @ errors).reshape(-1, size)
        own_slopes += self._own_priors * self._own
        inverses = np.linalg.inv(cross[:, :, :size] + np.diag(self._own_priors))
        solved = (inverses @ cross).reshape(num_relations * size, -1)
        curvature = curved.T @ curved + np.diag(self._shared_priors)
        slopes = errors @ features + self._shared_priors * self._shared
        shared = np.linalg.solve(
            curvature - cross.reshape(solved.shape).T @ solved, slopes - own_slopes.ravel() @ solved
        )
        return shared, (inverses @ (own_slopes - cross @ shared)[:, :, None])[:, :, 0]
