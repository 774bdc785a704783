"""A classifier that tells hidden facts from corrupted ones by their evidence."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier

_MOST_RELATIONS = 255  # The trees tell so many apart, so the rarest count as one.
_LEAST_STEPS, _LEAST_EPOCHS, _BATCH_SIZE = 300, 10, 200
_SUREST = 1e-7


class Judge:
    """Boosted trees and a small network, whose mean finds more errors than either.

    Args:
        features: `(facts, any)`, of facts of these `relations` that were hidden or `is_corrupted`.
    """

    def __init__(
        self,
        features: np.ndarray,
        relations: np.ndarray,
        is_corrupted: np.ndarray,
        num_relations: int,
        seed: int,
    ) -> None:
        places = np.argsort(np.argsort(-np.bincount(relations, minlength=num_relations)))
        self._categories = np.minimum(places, _MOST_RELATIONS - 1)
        self._means, self._spreads = features.mean(axis=0), features.std(axis=0) + 0.1
        self._prior = np.log(is_corrupted.sum() / (~is_corrupted).sum())
        coded, scaled = self._inputs(features, relations)
        self._trees = HistGradientBoostingClassifier(
            max_iter=min(20 + len(features) // 50, 100),
            max_bins=max(int(self._categories.max()) + 1, 63),
            l2_regularization=5,
            max_features=0.3,
            categorical_features=[features.shape[1]],
            early_stopping=False,
            random_state=seed,
        ).fit(coded, is_corrupted)
        size = min(_BATCH_SIZE, len(scaled))
        self._network = MLPClassifier(
            (64,), alpha=0.03, batch_size=size, learning_rate_init=3e-3, random_state=seed
        )
        for _ in range(max(_LEAST_EPOCHS, _LEAST_STEPS * size // len(scaled))):
            self._network.partial_fit(scaled, is_corrupted, classes=[False, True])

    def suspicion(self, features: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """The logarithm of how much likelier this evidence is for a corrupted fact."""
        if not len(features):
            return np.zeros(0)
        coded, scaled = self._inputs(features, relations)
        chances = np.log(self._network.predict_proba(scaled) + _SUREST)
        network = chances[:, 1] - chances[:, 0]
        return (self._trees.decision_function(coded) + network) / 2 - self._prior

    def _inputs(self, features: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        categories = self._categories[relations]
        one_hot = np.eye(self._categories.max() + 1, dtype=np.float32)[categories]
        scaled = (features - self._means) / self._spreads
        return np.column_stack([features, categories]), np.hstack([scaled, one_hot])
