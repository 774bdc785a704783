"""A model's `evaluate`, `rank`, `predict` and `calibrate`."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from kgfit.backend.state import ModelState
from kgfit.inference.calibration import Calibration, check_false, unlearned
from kgfit.inference.ranks import HITS, Ranking, Ranks, metric_names
from kgfit.training.inputs import refuse_targets


def evaluate(
    state: ModelState,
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
    rerank: bool = True,
) -> Any:
    """Ranks facts, and returns `mrr`, `mean_rank`, `hits_at_1`, `hits_at_3` and `hits_at_10`.

    Args:
        x: A `TripletDataset`, a loader, `Triplets`, an `(n, 3)` id array or rows of labels.
        batch_size: Accepted as in Keras; the blocks are sized to a fixed memory budget.
        return_dict: Whether to return the metrics by name rather than as a list.
        hits: The k of each Hits@k.
        per_relation: Whether to return `{relation: metrics and "count"}` instead.
        side: Whether to rank `"both"`, only the `"head"` or only the `"tail"`.
        filtered: Whether other true answers are left out: those in the model's splits, in what it
            was fitted on, and in `x` and its graph.
        candidates: Rank each answer among these entities only, as ids or labels.
        negatives: Rank each answer among rivals of its own: a count to draw, or entities
            `(facts, k)` as `{"head": ..., "tail": ...}`. Metrics are then `sampled_mrr` etc.
        rerank: Whether to use the second stage, if the model has one.
    """
    refuse_targets(y, batch_size)
    metric_names(hits)
    listeners = keras.callbacks.CallbackList(callbacks, model=state.model)
    ranking = Ranking.checked(state.knowledge, x, side, filtered, candidates, negatives)
    listeners.on_test_begin()
    ranks = state.predictor().rank(ranking, rerank, progress=verbose in ("auto", 1))
    metrics = ranks.metrics(hits)
    listeners.on_test_end(metrics)
    if verbose:
        print(" - ".join(f"{name}: {value:.4f}" for name, value in metrics.items()))
    if per_relation:
        parts = ranks.by_relation().items()
        return {label: {**part.metrics(hits), "count": len(part)} for label, part in parts}
    return metrics if return_dict else list(metrics.values())


def rank(
    state: ModelState, x: Any, verbose: bool = False, *, rerank: bool = True, **options: Any
) -> Ranks:
    """The ranks behind `evaluate`, fact by fact. It takes the same options."""
    return state.predictor().rank(Ranking.checked(state.knowledge, x, **options), rerank, verbose)


def test_on_batch(state: ModelState, x: Any, y: None = None, return_dict: bool = False) -> Any:
    return evaluate(state, x, y, verbose=0, return_dict=return_dict)


def predict(
    state: ModelState,
    x: Any,
    batch_size: int | None = None,
    verbose: Any = "auto",
    *,
    callbacks: Any = None,
) -> np.ndarray:
    """The embedding's scores `(n,)` of facts, in the order given. Higher is better."""
    refuse_targets(None, batch_size)
    listeners = keras.callbacks.CallbackList(callbacks, model=state.model)
    listeners.on_predict_begin()
    scores = state.predictor().predict(x)
    listeners.on_predict_end()
    return scores


def calibrate(state: ModelState, true_facts: Any, false_facts: Any = None) -> Any:
    """Learns to give probabilities, and returns the model. They hold until it trains again.

    A probability is then the chance that a suggestion is true; see `predict_proba`. After
    `fit_reranker` a model has those already.

    Args:
        true_facts: Facts that the model was not trained on, such as `graph.valid`.
        false_facts: Facts known to be false. With them, a probability holds for facts that come
            about as the ones given here did, in their mix of true and false.
    """
    predictor, knowledge = state.predictor(), state.knowledge
    scorer = predictor.ranker(False, lambda: state.index.training_evidence)
    true = unlearned(knowledge, predictor.arguments.facts(true_facts))
    if false_facts is not None:
        check_false(knowledge, true, false := predictor.arguments.facts(false_facts))
        state.keep(calibration=Calibration.fitted(scorer.for_triplets(len(true)), true, false))
    elif chances := predictor.estimator.fit(true, state.model.seed):
        state.keep(calibration=None, chances=chances)
    else:
        raise ValueError(
            f"The model suggests none of these {len(true):,} facts, so they tell nothing about its "
            "suggestions. Train it for longer, or give more facts."
        )
    return state.model
