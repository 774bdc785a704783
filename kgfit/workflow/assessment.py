"""Is a model any good? Its metrics with their intervals, beside those of the baselines."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from kgfit import checks
from kgfit.data.directions import turned
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.loader import facts_of
from kgfit.data.triplets import Triplets
from kgfit.evidence import threads
from kgfit.inference.baselines import BASELINES, BestRule
from kgfit.inference.ranks import HITS, Ranking, Ranks, metric_names
from kgfit.inference.scorers import Scorer
from kgfit.models import KGEModel, ModelState
from kgfit.workflow import breakdowns
from kgfit.workflow.giveaways import giveaways
from kgfit.workflow.verdict import Contest, chance_terms, interval

# Facts × entities that are scored unless asked for more, and the fewest facts that are ranked.
_MODEL_PAIRS, _BASELINE_PAIRS = 10**10, 15 * 10**7
_FEWEST_FACTS, _MOST_BASELINE_FACTS = 200, 5000
_MOST_RERANKED_FACTS = 25_000
_FACTS_FOR_A_CORE = 256


def assess(
    model: KGEModel,
    facts: Any = None,
    *,
    split: str | None = None,
    sample: int | None = None,
    baselines: bool = True,
    progress: bool = False,
    side: str = "both",
    filtered: bool = True,
) -> dict[str, Any]:
    """Ranks held-out facts by the model and by each baseline, and compares them.

    Args:
        facts: Anything that `evaluate` takes. Those that the model was trained on are left out.
        split: Without `facts`, `"test"` or `"valid"`; by default the first that has any. A
            refitted model was trained on both, and gives the assessment from before the refit.
        sample: Rank only this many facts. By default, a large graph is sampled.
        progress: Whether to show a progress bar while the model ranks.
        side, filtered: As in `evaluate`.

    Returns:
        Values that JSON can hold: `split`, the number of `facts`, `before_refit`, a `title` and the
        `verdict` in words, and for the `model` and each of the `baselines` its metrics, `count`
        and 95% `intervals`. The last baseline is chance: what a random order gets on average.
        A model with a second stage has the same for its `embedding` alone, and that stage's own
        verdict as `reranker`; with attributes, `unseen` has the facts of entities in no training
        fact.
        `by_relation`, `by_degree` and `by_rank` break the others down.
    """
    state = ModelState.of(model)
    knowledge, predictor = state.knowledge, state.predictor()
    if facts is not None:
        split, facts = split or "given", _not_trained_on(knowledge, facts)
    elif before_refit := predictor.fitted.before_refit:
        kept = before_refit.assessment
        if (split or kept["split"], side, filtered) == (kept["split"], "both", True):
            title = f"Before the refit on all facts: {kept['title']}"
            return kept | {"before_refit": True, "title": title}
    if facts is None:
        only_valid = len(knowledge.graph.valid) and not len(knowledge.graph.test)
        split = split or ("valid" if only_valid else "test")
        if not len(facts := getattr(knowledge.graph, split)):
            raise ValueError(f"The model holds no {split} facts. Name the facts to rank.")
    ranking = Ranking.checked(knowledge, facts, side, filtered)
    if sample is None:
        sizes = [max(p // model.num_nodes, _FEWEST_FACTS) for p in (_MODEL_PAIRS, _BASELINE_PAIRS)]
        sizes[1] = min(sizes[1], _MOST_BASELINE_FACTS)
        if predictor.fitted.second_stage:  # With the embedding alone, it scores each entity thrice.
            sizes[0] = min(max(sizes[0] // 3, sizes[1]), _MOST_RERANKED_FACTS)
    else:
        sizes = [checks.whole("sample", sample)] * 2
    order = np.random.default_rng(0).permutation(len(ranking.facts))
    own_rows, shared_rows = (np.sort(order[:size]) for size in sizes)

    test, stage = ranking.of(own_rows), predictor.fitted.second_stage
    own, name, alone = predictor.rank(test, progress=progress), type(model).__name__, None
    if stage and predictor.embedding:
        alone = {"name": f"{name} alone", **_measured(predictor.rank(test, False, progress))}
        name += ", reranked"
    paired = own[np.searchsorted(own_rows, shared_rows)]
    training = knowledge.training
    if not len(training):
        warnings.warn(
            "The model holds no training facts, so it has no baselines, and any of these facts "
            "that it was trained on inflate the metrics.",
            stacklevel=2,
        )
    rules: dict[str, Callable[[FactIndex], Scorer]] = dict(BASELINES)
    if stage:
        rules["best rule"] = lambda facts: BestRule(
            facts, stage.rules, predictor.index.training_evidence
        )
    others = {
        title: _on_all_cores(ranking.of(shared_rows), rule(training))
        for title, rule in rules.items()
        if baselines and len(training)
    }
    rows, verdict, unseen, tested = [], None, None, np.asarray(own.facts)
    if predictor.fitted.attributes and (is_new := ~knowledge.degrees[tested[:, ::2]].all(1)).any():
        unseen = {"name": "on entities without facts", **_measured(own[np.flatnonzero(is_new)])}
    if others:
        ids, choices = np.asarray(paired.facts), choices_of(paired, ranking.known)
        contest = Contest(ids, choices, paired.values, {n: r.values for n, r in others.items()})
        measured = {name: _measured(others[name]) for name in others} | {"chance": _chance(choices)}
        rows = [{"name": name, **measured[name], **_lead(contest, name)} for name in measured]
        is_known = ~predictor.arguments_for("tail").untrained("entity")
        verdict = contest.verdict(_answerable(ids, knowledge, is_known))
        verdict = " ".join([verdict, *giveaways(knowledge.graph, training.facts, tested)])
    everyone = {"model": own, **others}
    sides = "heads and tails" if side == "both" else f"{side}s"
    return {
        "title": f"{len(order):,} {split} fact{'s' * (len(order) != 1)}, {sides} ranked among "
        f"{model.num_nodes:,} entities, {'filtered' if filtered else 'unfiltered'}",
        "split": split,
        "facts": len(order),
        "sides": list(ranking.sides),
        "filtered": ranking.known is not None,
        "before_refit": False,
        "model": {"name": name, **_measured(own)},
        "embedding": alone,
        "unseen": unseen,
        "reranker": predictor.fitted.verdict,
        "baselines": rows,
        "verdict": verdict,
        "by_relation": breakdowns.by_relation(everyone),
        "by_degree": breakdowns.by_degree({**everyone, "model": paired}, knowledge.degrees),
        "by_rank": breakdowns.by_rank({**everyone, "model": paired}),
    }


def _on_all_cores(ranking: Ranking, baseline: Scorer) -> Ranks:
    """A baseline's ranks. Each core takes a run of the relations, so that repeats stay together."""
    order = np.argsort(np.asarray(ranking.facts)[:, 1], kind="stable")
    parts = np.array_split(order, min(threads.num_cores(), 1 + len(order) // _FACTS_FOR_A_CORE))
    found = threads.in_threads(lambda rows: ranking.of(rows).by(baseline).values, parts)
    return Ranks(ranking.facts, ranking.sides, np.concatenate(found)[np.argsort(order)])


def _not_trained_on(knowledge: Knowledge, facts: Any) -> Triplets:
    given = facts_of(facts)
    own = knowledge.graph.encode(given)
    trained = knowledge.training.contains(np.asarray(own))
    if trained.any():
        if trained.all():
            raise ValueError(
                f"The model was trained on all {len(own):,} of these facts, so ranking them would "
                "test nothing. Evaluate on facts that it has not seen."
            )
        warnings.warn(f"Left out {trained.sum():,} facts that were trained on.", stacklevel=3)
    # `Triplets` stay in their own graph, whose other splits filter the ranks.
    return (given if isinstance(given, Triplets) else own)[~trained]


def _measured(ranks: Ranks) -> dict[str, Any]:
    intervals = {}
    for name, values in ranks.terms().items():
        limits = (1, None) if name == "mean_rank" else (0, 1)
        bounds = interval(values, np.asarray(ranks.facts))
        intervals[name] = bounds and np.clip(bounds, *limits).tolist()
    return {**ranks.metrics(), "count": len(ranks), "intervals": intervals}


def choices_of(ranks: Ranks, known: FactIndex | None) -> np.ndarray:
    """Among how many entities each answer was ranked: all but the query's other true answers."""
    facts, graph = np.asarray(ranks.facts), ranks.facts.graph
    choices = np.full(ranks.values.shape, graph.num_nodes)
    if known is not None:
        for column, side in enumerate(ranks.sides):
            asked = facts if side == "tail" else turned(facts, graph.num_relations)
            # Each query once: a hub has many answers, and is asked about often.
            queries, rows = np.unique(asked[:, :2], axis=0, return_inverse=True)
            choices[:, column] -= np.bincount(known.answers(*queries.T)[0])[rows.ravel()] - 1
    return choices


def _chance(choices: np.ndarray) -> dict[str, Any]:
    """The metrics of a random order. They are exact, so they have no intervals."""
    terms = dict(zip(metric_names(), chance_terms(choices, HITS), strict=True))
    metrics = {name: float(values.mean()) for name, values in terms.items()}
    return {**metrics, "count": len(choices), "intervals": dict.fromkeys(terms)}


def _answerable(facts: np.ndarray, knowledge: Knowledge, is_known: np.ndarray) -> np.ndarray:
    """Whether each fact's entities are known to the model, and its relation was trained."""
    is_trained = np.zeros(knowledge.graph.num_relations, bool)
    for _, (_, relations, _) in knowledge.training.blocks():
        is_trained[relations] = True
    return is_known[facts[:, ::2]].all(axis=1) & is_trained[facts[:, 1]]


def _lead(contest: Contest, rival: str) -> dict[str, Any]:
    """By how much MRR the model is ahead on the same facts."""
    gains = contest.gains(rival)
    return {
        "model_lead": float(gains.mean()),
        "model_lead_interval": interval(gains, contest.facts),
    }
