"""Keras callbacks for knowledge graph models."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kgfit import checks
from kgfit.backend.state import ModelState
from kgfit.inference.ranks import HITS, SIDES, Ranking, metric_names

__all__ = ["RankingMetrics"]


class RankingMetrics(keras.callbacks.Callback):
    """Ranks held-out facts after an epoch, and logs `val_mrr`, `val_mean_rank`, `val_hits_at_k`.

    `fit` runs it before the other callbacks, wherever it stands in the list.

    Args:
        triplets: Anything that `evaluate` takes.
        every: Rank after every so many epochs, and after the last; or after the listed epochs.
        sample: Rank only this many of the facts, the same ones each time.
        prefix: What the names in the logs start with.
        hits: The k of each Hits@k.
        side, filtered, candidates, negatives: As in `evaluate`. With `negatives`, the names are
            `val_sampled_mrr` and so on.
    """

    def __init__(
        self,
        triplets: Any,
        every: int | Sequence[int] = 1,
        sample: int | None = None,
        prefix: str = "val_",
        hits: Sequence[int] = HITS,
        *,
        side: str = "both",
        filtered: bool = True,
        candidates: Any = None,
        negatives: Any = None,
    ) -> None:
        super().__init__()
        metric_names(hits)
        self.triplets, self.hits = triplets, tuple(dict.fromkeys(hits))
        self.every: Any = (
            [checks.whole("every", epoch) for epoch in every]  # type: ignore[union-attr]
            if np.ndim(every)
            else checks.whole("every", every)
        )
        self.sample = None if sample is None else checks.whole("sample", sample)
        self.names = [prefix + name for name in metric_names(self.hits, negatives is not None)]
        self._options = {
            "side": checks.one_of("side", side, SIDES),
            "filtered": filtered,
            "candidates": candidates,
            "negatives": negatives,
        }

    def is_due(self, epoch: int) -> bool:
        """Whether the metrics are logged after this epoch, counted from 0."""
        if isinstance(self.every, Sequence):
            return epoch + 1 in self.every
        return (epoch + 1) % self.every == 0 or epoch + 1 == self.params.get("epochs")

    def on_train_begin(self, logs: dict | None = None) -> None:
        knowledge = ModelState.of(self.model).knowledge
        self._ranking = Ranking.checked(knowledge, self.triplets, **self._options)
        if self.sample is not None:
            rows = np.random.default_rng(0).permutation(len(self._ranking.facts))[: self.sample]
            self._ranking = self._ranking.of(np.sort(rows))

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if logs is not None and self.is_due(epoch):
            metrics = self._ranking.by(ModelState.of(self.model).scorer()).metrics(self.hits)
            logs.update(zip(self.names, metrics.values(), strict=True))
