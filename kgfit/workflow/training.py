"""The whole run: choose the regularization, train, rerank, assess, refit and save."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit.checks import NonFiniteError
from kgfit.data.attributes.columns import WORDS
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.triplets import joined
from kgfit.inference.record import BeforeRefit
from kgfit.models import KGEModel, ModelState, PathRanker, reranking
from kgfit.regularizers import N3
from kgfit.storage.atomic import check_writable
from kgfit.workflow.assessment import assess
from kgfit.workflow.checkpoints import Checkpoints, interrupted_path
from kgfit.workflow.epochs import DIVERGED, Epochs, Progress, validation
from kgfit.workflow.head_start import head_start
from kgfit.workflow.plan import PATHS, Plan

if TYPE_CHECKING:
    from kgfit.models.reranking import Gatherer

_TRIAL_WEIGHTS, _TRIAL_EPOCHS = (0.01, 0.05, 0.1), 5
# The trial runs up to this many facts × channels, where it takes some seconds.
_MOST_TRIAL_WORK = 5_000_000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run, and the best model so far was saved."""


def train(
    graph: KnowledgeGraph,
    plan: Plan | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> tuple[KGEModel | PathRanker, dict[str, Any] | None]:
    """Trains on `graph.train`, and returns the model and, if facts are held out, its `assess`ment.

    With `out`, the model is saved there, and the run keeps checkpoints beside it until then. The
    same call resumes from them, and ends with the weights of a run that was never stopped.
    """
    plan, progress = plan or Plan(), progress or Progress()
    if plan.refit and not len(graph.valid) + len(graph.test):
        raise ValueError("Nothing is held out, so there is nothing for `refit` to add.")
    if plan.calibrate and not len(graph.valid):
        raise ValueError("`calibrate` needs validation facts, and there are none.")
    if out is not None:
        check_writable(out := Path(out).expanduser(), [".keras"])
    if plan.rerank:
        encode_text(graph, progress)
    if plan.model == PATHS:
        return _train_paths(graph, plan, out, progress)
    model = plan.build(graph)
    with head_start(model) if plan.rerank else contextlib.nullcontext() as gather:
        return _train_embedding(model, plan, out, gather, progress)


def _train_embedding(
    model: KGEModel, plan: Plan, out: Any, gather: Gatherer | None, progress: Progress
) -> tuple[KGEModel, dict[str, Any] | None]:
    graph = model.graph
    checkpoints = None if out is None else Checkpoints(Path(out), graph, (plan, model.recipe))
    patience = plan.patience_for(model.recipe, len(graph.train))
    epochs = Epochs(model, "training", patience, checkpoints, progress)
    assessment = None
    try:
        if chosen := _choose_regularizer(model, plan, checkpoints, progress):
            model.compile(recipe=model.recipe.replace(**chosen))
        epochs.run(graph.train, validate=len(graph.valid) > 0)
        if plan.rerank:
            add_reranker(model, progress, gather)
        assessment = _assessed(model, plan, progress)
        if plan.refit and assessment:
            fresh = plan.build(graph, **chosen, epochs=model.record.kept_epoch)
            _refit(Epochs(fresh, "refit", 0, checkpoints, progress), model, assessment)
            model, assessment = fresh, assess(fresh)
    except NonFiniteError:
        if checkpoints:
            checkpoints.remove()  # Resuming would only diverge again.
        raise NonFiniteError(DIVERGED) from None
    except KeyboardInterrupt:
        if out is None or not epochs.history:
            raise
        raise Interrupted(_save_unfinished(epochs, Path(out))) from None
    if out is not None and checkpoints:
        _save(model, out, assessment)
        checkpoints.remove()
    return model, assessment


def add_reranker(
    model: KGEModel | PathRanker, progress: Progress, gather: Gatherer | None = None
) -> None:
    """Fits the second stage on the graph's validation facts, and says what it gains."""
    progress.advance("evidence", 0, 0, {})
    state, valid = ModelState.of(model), np.asarray(model.graph.valid)
    gather = gather or reranking.gatherer(state.knowledge, valid, model.seed)
    reranking.fit_stage(state, valid, gather, lambda *_: None)
    progress.note(str(state.predictor().fitted.verdict))


def encode_text(graph: KnowledgeGraph, progress: Progress) -> None:
    """Fills the encoder's cache first, so that a missing encoder is told before any training."""
    attributes = graph.attributes
    if attributes.of_kind("text") and attributes.encoder not in (None, WORDS):
        attributes.sentence_vectors(
            attributes.texts(graph.num_nodes),
            lambda done, total: progress.advance("encoding text", done, total, {}),
        )


def _assessed(
    model: KGEModel | PathRanker, plan: Plan, progress: Progress
) -> dict[str, Any] | None:
    graph, assessment = model.graph, None
    if len(graph.valid) + len(graph.test):
        progress.advance("ranking", 0, 0, {})
        assessment = assess(model)
    if not plan.rerank:  # A second stage has brought its own.
        state = ModelState.of(model)
        state.keep(chances=state.predictor().estimator.fit(np.asarray(graph.valid), plan.seed))
    if plan.calibrate and len(graph.valid_false):
        model.calibrate(graph.valid, graph.valid_false)
    return assessment


def _train_paths(
    graph: KnowledgeGraph, plan: Plan, out: Any, progress: Progress
) -> tuple[PathRanker, dict[str, Any] | None]:
    """It takes seconds and has no epochs, so it needs no checkpoints."""
    model = PathRanker.from_graph(graph, plan.seed)
    state = ModelState.of(model)
    state.know(state.knowledge.after_fitting(np.asarray(graph.train)))
    add_reranker(model, progress)
    assessment = _assessed(model, plan, progress)
    if plan.refit and assessment:  # Its rules hold for any graph, so it only has to know more.
        state.know(state.knowledge.after_fitting(state.knowledge.held_out))
        state.keep(before_refit=BeforeRefit(assessment, [], None))
    if out is not None:
        _save(model, out, assessment)
    return model, assessment


def _save(model: KGEModel | PathRanker, out: Path, assessment: dict[str, Any] | None) -> None:
    """Saves the model with its assessment, which spares `kgfit report` the ranking."""
    record = ModelState.of(model).record
    # After a refit, the model itself holds the assessment from before.
    record.assessment = None if record.fitted.before_refit else assessment
    try:
        model.save(out)
    finally:
        record.assessment = None


def _refit(epochs: Epochs, assessed: KGEModel, assessment: dict[str, Any]) -> None:
    """Trains on all the facts, and notes what was measured on the `assessed` model."""
    graph, record = assessed.graph, assessed.record
    epochs.run(joined(graph, [graph.train, graph.valid, graph.test]), validate=False)
    earlier = BeforeRefit(assessment, record.history, record.kept_epoch)
    # These two hold no entity, and could not be fitted as well without held-out facts.
    fitted, state = assessed.predictor.fitted, ModelState.of(epochs.model)
    state.keep(before_refit=earlier, second_stage=fitted.second_stage, chances=fitted.chances)


def _save_unfinished(epochs: Epochs, out: Path) -> str:
    """Saves the best model so far, but never over an earlier one, and says where."""
    kept = epochs.model.record.kept_epoch or epochs.keep_best()
    path = interrupted_path(out, epochs.model.graph) if out.exists() else out
    epochs.model.save(path)
    return (
        f"Interrupted. Saved the best model so far, of epoch {kept}, to {path}. "
        "Run the same command to resume."
    )


def _choose_regularizer(
    model: KGEModel, plan: Plan, checkpoints: Checkpoints | None, progress: Progress
) -> dict[str, Any]:
    """The N3 weight that does best on validation facts in a few epochs, if that is cheap to see."""
    graph, recipe = model.graph, model.recipe
    is_open = not plan.preset and "regularizer" not in plan.recipe
    is_cheap = len(graph.train) * model.hidden_channels <= _MOST_TRIAL_WORK
    is_long = recipe.epochs_for(len(graph.train)) > _TRIAL_EPOCHS
    is_worthwhile = is_long and type(recipe.regularizer) is N3
    if not (is_open and is_cheap and is_worthwhile and len(graph.valid)):
        return {}
    saved = checkpoints and checkpoints.read("trial")
    scores = saved[0] if saved else []
    for weight in _TRIAL_WEIGHTS[len(scores) :]:
        if scores and scores[-1] < max(scores):
            break  # It is past the best weight, and each trial compiles a step of its own.
        done, total = len(scores) * _TRIAL_EPOCHS, len(_TRIAL_WEIGHTS) * _TRIAL_EPOCHS
        progress.advance("trial", done, total, {})
        trial = plan.build(graph, regularizer=N3(weight), epochs=_TRIAL_EPOCHS)
        trial.fit(graph.train, callbacks=[validation(graph, every=_TRIAL_EPOCHS)], verbose=0)
        scores.append(trial.record.history[-1]["val_mrr"])
        if checkpoints:
            checkpoints.write("trial", scores)
    best = _TRIAL_WEIGHTS[scores.index(max(scores))]
    tried = ", ".join(f"{w}: {mrr:.3f}" for w, mrr in zip(_TRIAL_WEIGHTS, scores, strict=False))
    progress.note(f"Chose the regularizer n3:{best} by validation MRR ({tried}).")
    return {"regularizer": N3(best)}
