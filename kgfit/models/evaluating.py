"""`evaluate` and `predict`."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kgfit import checks, distribution
from kgfit.data.dataset import facts_of
from kgfit.data.graph import Triplets
from kgfit.data.mentions import ids_in
from kgfit.data.reading import as_numbers
from kgfit.models.formula import Formula
from kgfit.ranking.ranks import HITS, SIDES, Ranking, Ranks, metric_names
from kgfit.ranking.sampled import checked_negatives
from kgfit.ranking.scorers import ModelScorer


class Evaluating(Formula):
    """The part of `KGEModel` that scores and ranks given facts."""

    def evaluate(
        self,
        x: Any = None,
        y: None = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        *,
        callbacks: Any = None,
        return_dict: bool = False,
        hits: Sequence[int] = HITS,
        per_relation: bool = False,
        side: str = "both",
        filtered: bool = True,
        candidates: Any = None,
        negatives: Any = None,
    ) -> Any:
        """Ranks facts, and returns `mrr`, `mean_rank`, `hits_at_1`, `hits_at_3` and `hits_at_10`.

        Args:
            x: A `TripletDataset`, a loader, `Triplets`, an `(n, 3)` id array or rows of labels.
            batch_size: Accepted as in Keras; the blocks are sized to a fixed memory budget.
            return_dict: Whether to return the metrics by name rather than as a list.
            hits: The k of each Hits@k.
            per_relation: Whether to return `{relation: metrics and "count"}` instead.
            side, filtered, candidates, negatives: See `ranking`.
        """
        refuse_targets(y, batch_size)
        metric_names(hits)
        listeners = keras.callbacks.CallbackList(callbacks, model=self)
        ranking = self.ranking(x, side, filtered, candidates, negatives)
        listeners.on_test_begin()
        ranks = ranking.by(self.scorer(), progress=verbose in ("auto", 1))
        metrics = ranks.metrics(hits)
        listeners.on_test_end(metrics)
        if verbose:
            print(" - ".join(f"{name}: {value:.4f}" for name, value in metrics.items()))
        if per_relation:
            parts = ranks.by_relation().items()
            return {label: {**part.metrics(hits), "count": len(part)} for label, part in parts}
        return metrics if return_dict else list(metrics.values())

    def rank(self, x: Any, verbose: bool = False, **options: Any) -> Ranks:
        """The ranks behind `evaluate`, fact by fact."""
        return self.ranking(x, **options).by(self.scorer(), progress=verbose)

    def ranking(
        self,
        x: Any,
        side: str = "both",
        filtered: bool = True,
        candidates: Any = None,
        negatives: Any = None,
    ) -> Ranking:
        """The test that `evaluate` sets, ready for this model's `scorer()` or any other.

        Args:
            side: Whether to rank `"both"`, only the `"head"` or only the `"tail"`.
            filtered: Whether other true answers are left out: those in the model's splits, in
                what it was fitted on, and in `x` and its graph.
            candidates: Rank each answer among these entities only, as ids or labels.
            negatives: Rank each answer among rivals of its own: a count to draw, or entities
                `(facts, k)` as `{"head": ..., "tail": ...}`. Metrics are then `sampled_mrr` etc.
        """
        sides = SIDES[checks.one_of("side", side, SIDES)]
        given = facts_of(x)
        facts = self.graph.encode(given)
        if not len(facts):
            raise ValueError("There are no facts to rank. Is the graph split? See `graph.split`.")
        source = given.graph if isinstance(given, Triplets) else self.graph
        known = None
        if checks.flag("filtered", filtered):
            known = self.knowledge.known_with(facts, source)
        if negatives is not None:
            if candidates is not None:
                raise ValueError("Give `candidates` or `negatives`, not both.")
            negatives = checked_negatives(negatives, sides, len(facts), self.entity_ids)
        if candidates is not None:
            candidates = np.unique(self.entity_ids(candidates))
            if not len(candidates):
                raise ValueError("`candidates` is empty, so every answer would come first.")
        # Whoever means to rank the training facts has them as `Triplets` or ids.
        is_labels = not isinstance(given, Triplets) and as_numbers(given) is None
        self._check_held_out(facts, is_labels or given is source.valid or given is source.test)
        distribution.check_alike(
            facts=np.asarray(facts), side=side, candidates=candidates, negatives=negatives
        )
        return Ranking(facts, known, sides, candidates, negatives)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        *,
        callbacks: Any = None,
    ) -> np.ndarray:
        """The scores `(n,)` of facts, in the order given. Higher is better."""
        refuse_targets(None, batch_size)
        facts = np.asarray(self.graph.encode(facts_of(x)))
        distribution.check_alike(facts=facts)
        listeners = keras.callbacks.CallbackList(callbacks, model=self)
        listeners.on_predict_begin()
        scores = self.scorer().triplets(facts)
        listeners.on_predict_end()
        return scores

    def predict_on_batch(self, x: Any) -> np.ndarray:
        return self.predict(x)

    def test_on_batch(self, x: Any, y: None = None, return_dict: bool = False) -> Any:
        return self.evaluate(x, y, verbose=0, return_dict=return_dict)

    @property
    def metrics_names(self) -> list[str]:
        return metric_names()

    def scorer(self) -> ModelScorer:
        """The model's scores, as the ranking and prediction engines take them."""
        if self._scorer is None:
            self._build_all()
            self._scorer = ModelScorer(self)
        return self._scorer.refreshed()

    def entity_ids(self, entities: Any) -> np.ndarray:
        """The ids `(n,)` of entities given as integers, labels or names."""
        return ids_in(self.graph.entities, entities)

    def _check_held_out(self, facts: Triplets, is_test: bool) -> None:
        """Says what would make the metrics misleading, and refuses a test that was trained on."""
        knowledge, ids = self.knowledge, np.asarray(facts)
        trained = ids[knowledge.training.contains(ids)] if knowledge.fitted else ids[:0]
        if len(trained):
            graph = self.graph
            leaked = trained[knowledge.index(graph.valid, graph.test).contains(trained)]
            if len(leaked) and not knowledge.index(graph.train).contains(leaked).all():
                raise ValueError(
                    f"The model was trained on {len(leaked):,} of these held-out facts, so "
                    "ranking them would test nothing. Evaluate on facts that it has not seen."
                )
            if is_test or len(trained) < len(ids):
                warnings.warn(
                    f"The model was trained on {len(trained):,} of these {len(ids):,} facts, "
                    "which inflates the metrics.",
                    stacklevel=4,
                )
        if len(knowledge.training):
            unseen = int((knowledge.degrees[ids[:, [0, 2]]] == 0).any(axis=1).sum())
            if unseen:
                warnings.warn(
                    f"{unseen:,} of these {len(ids):,} facts hold an entity that is in no "
                    "training fact. They are ranked with the rest.",
                    stacklevel=4,
                )


def refuse_targets(y: Any, batch_size: int | None) -> None:
    """Checks the arguments that Keras's signatures bring along."""
    if y is not None:
        raise ValueError("Facts need no `y`: pass them as one `(n, 3)` array or `Triplets`.")
    if batch_size is not None:
        checks.whole("batch_size", batch_size)
