"""`compare`: several models and seeds on one split, under one budget."""

import dataclasses
import gc
import hashlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kgfit import checks
from kgfit.checks import NonFiniteError
from kgfit.data.attributes.columns import Attributes
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.inference.baselines import BASELINES
from kgfit.inference.ranks import HITS, Ranking, Ranks, metric_names
from kgfit.models import MODELS, PathRanker
from kgfit.storage.atomic import check_writable
from kgfit.training.recipe import Recipe
from kgfit.workflow.assessment import choices_of
from kgfit.workflow.checkpoints import Checkpoints
from kgfit.workflow.comparison import METRICS, Comparison, Contender
from kgfit.workflow.epochs import DIVERGED, Epochs, Progress
from kgfit.workflow.plan import PATHS, Plan
from kgfit.workflow.training import encode_text
from kgfit.workflow.verdict import chance_terms

USUAL_MODELS = ("complex", "distmult", "rotate", "transe")
# Facts × entities that each contender scores unless asked for more, and the fewest facts.
_MOST_PAIRS, _FEWEST_FACTS = 10**9, 1000


class _Result(NamedTuple):
    """The ranks `(facts, sides)` of one run at one stage, and the seconds that led to them."""

    name: str
    seconds: float
    ranks: np.ndarray


def compare(
    graph: KnowledgeGraph,
    models: Sequence[str] | Mapping[str, Plan] = USUAL_MODELS,
    seeds: int = 3,
    *,
    epochs: int | None = None,
    split: str = "test",
    sample: int | None = None,
    resume: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Trains each model with the seeds 0, 1 and so on, and ranks the same facts by all.

    No run is tuned. Each follows its recipe for the same epochs, and keeps its best on `valid`.

    Args:
        models: Names in `MODELS` or `"paths"`, or a `Plan` under a name of your own for each.
        epochs: The most that a run may take; by default chosen from the number of facts.
        split: `"test"`, or `"valid"` if you will choose a model by the outcome.
        sample: Rank only this many facts. By default, a large graph is sampled.
        resume: A path, beside which finished runs are kept until the last one ends. The same call
            then carries on after a kill.
    """
    checks.whole("seeds", seeds)
    if not len(facts := getattr(graph, checks.one_of("split", split, ("test", "valid")))):
        raise ValueError(f"The graph has no {split} facts to compare on. See `graph.split`.")
    if not len(graph.train):
        raise ValueError("The graph has no facts to train on.")
    epochs = Recipe(epochs=epochs).epochs_for(len(graph.train))
    plans = _plans(models, epochs)
    most = max(_MOST_PAIRS // graph.num_nodes, _FEWEST_FACTS) if sample is None else sample
    rows = np.random.default_rng(0).permutation(len(facts))[: checks.whole("sample", most)]
    ranking = Ranking.checked(Knowledge(graph), facts).of(np.sort(rows))
    settings = plans, seeds, split, len(rows), _digest(graph.attributes)
    checkpoints, progress = None, progress or Progress()
    if resume is not None:
        check_writable(beside := Path(resume).expanduser(), [beside.suffix])
        checkpoints = Checkpoints(beside, graph, settings)
    if any(plan.rerank for plan in plans.values()):
        encode_text(graph, progress)

    results: dict[str, list[_Result]] = {}
    for result in _results(plans, seeds, ranking, checkpoints, progress):
        results.setdefault(result.name, []).append(result)
    contenders = [_contender(name, ranking, runs) for name, runs in results.items()]
    title = (
        f"{len(rows):,} of {len(facts):,} {split} facts, heads and tails ranked among "
        f"{graph.num_nodes:,} entities, filtered. Seeds: {seeds}. Epochs: at most {epochs}."
    )
    comparison = Comparison(title, np.asarray(ranking.facts), [*contenders, *_baselines(ranking)])
    if checkpoints:
        checkpoints.remove()
    return comparison


def _plans(models: Sequence[str] | Mapping[str, Plan], epochs: int) -> dict[str, Plan]:
    if not isinstance(models, Mapping):
        names = [models] if isinstance(models, str | Plan) else models
        if any(isinstance(name, Plan) for name in names):
            raise ValueError("Give each `Plan` a name for its row, as in {'wide': Plan(...)}.")
        models = {title_of(plan): plan for plan in (Plan(str(name).lower()) for name in names)}
    if not models:
        raise ValueError(f"Name the models to compare, from {', '.join([*MODELS, PATHS])}.")
    taken = {*BASELINES, "chance", *(f"{name}, reranked" for name in models)}
    for name, plan in models.items():
        if not (isinstance(name, str) and name.isprintable() and isinstance(plan, Plan)):
            raise ValueError(f"`models` maps one line of text to a `Plan`, but it has {name!r}.")
        if name in taken:
            raise ValueError(f"Another row of the table is called {name!r}. Choose another name.")
        if plan.refit or plan.recipe.get("epochs", epochs) != epochs:
            raise ValueError(
                f"All train on the same facts for the same `epochs`; {name} would not."
            )
    return {
        name: plan
        if plan.model == PATHS
        else dataclasses.replace(plan, recipe={**plan.recipe, "epochs": epochs})
        for name, plan in models.items()
    }


def title_of(plan: Plan) -> str:
    """The name of the plan's class of model."""
    return MODELS.get(plan.model, PathRanker).__name__


def _digest(attributes: Attributes) -> str:
    """The reranker reads the attributes, so its ranks do not hold for others."""
    state = hashlib.sha256(repr(attributes.encoder).encode())
    for column in attributes.columns:
        is_text = column.kind in ("text", "category")
        values = column.values.to_pylist() if is_text else column.numbers().tobytes()
        state.update(repr((column.name, column.kind, column.ids.tobytes(), values)).encode())
    return state.hexdigest()


def _results(
    plans: Mapping[str, Plan],
    seeds: int,
    ranking: Ranking,
    checkpoints: Checkpoints | None,
    progress: Progress,
) -> Iterator[_Result]:
    """Those of every run, seed by seed, so that a fault in any model shows early."""
    runs = [(name, seed) for seed in range(seeds) for name in plans]
    for number, (name, seed) in enumerate(runs, 1):
        if saved := checkpoints and checkpoints.read(f"run-{number}"):
            results = [
                _Result(title, took, ranks) for (title, took), ranks in zip(*saved, strict=True)
            ]
        else:
            gc.collect()  # A model is part of reference cycles, so the last one's tables live on.
            plan = dataclasses.replace(plans[name], seed=seed)
            results = list(_run(name, plan, ranking, progress))
            if checkpoints:
                notes = [(result.name, result.seconds) for result in results]
                checkpoints.write(f"run-{number}", notes, [result.ranks for result in results])
        figures = "; ".join(f"{it.name} {np.mean(1 / it.ranks):.3f}" for it in results)
        progress.note(f"Run {number} of {len(runs)}{', from before' * bool(saved)}: {figures} MRR.")
        yield from results


def _run(name: str, plan: Plan, ranking: Ranking, progress: Progress) -> Iterator[_Result]:
    """One model's result, and then that with its reranker. Ranking is not in their seconds."""
    graph, start = ranking.facts.graph, time.perf_counter()
    if plan.model == PATHS:
        model = PathRanker.from_graph(graph, plan.seed)
        model.fit(graph.train, validation_data=graph.valid, verbose=0)
    else:
        model = plan.build(graph)
        patience = plan.patience_for(model.recipe, len(graph.train))
        epochs = Epochs(model, f"{name}, seed {plan.seed}", patience, None, progress)
        try:
            epochs.run(graph.train, validate=len(graph.valid) > 0)
        except NonFiniteError:
            raise NonFiniteError(f"{epochs.stage}: {DIVERGED}") from None
    seconds = time.perf_counter() - start
    yield _Result(name, seconds, model.predictor.rank(ranking).values)
    if plan.rerank and plan.model != PATHS:
        progress.advance("evidence", 0, 0, {})
        start = time.perf_counter()
        model.fit_reranker()
        seconds += time.perf_counter() - start
        yield _Result(f"{name}, reranked", seconds, model.predictor.rank(ranking).values)


def _contender(name: str, ranking: Ranking, runs: Sequence[_Result]) -> Contender:
    each = [Ranks(ranking.facts, ranking.sides, run.ranks).terms() for run in runs]
    terms = {metric: np.stack([terms[metric] for terms in each]) for metric in METRICS}
    return Contender(name, terms, [run.seconds for run in runs])


def _baselines(ranking: Ranking) -> Iterator[Contender]:
    """The rules that need no training, and what a random order gets on average."""
    training = Knowledge(ranking.facts.graph).training
    for name, rule in BASELINES.items():
        ranks = ranking.by(rule(training))
        yield Contender(name, {metric: values[None] for metric, values in ranks.terms().items()})
    terms = zip(metric_names(), chance_terms(choices_of(ranks, ranking.known), HITS), strict=True)
    yield Contender("chance", {metric: values[None] for metric, values in terms})
