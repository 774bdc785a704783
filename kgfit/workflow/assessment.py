"""Is a model any good? Its metrics with their intervals, beside those of the baselines."""

import warnings
from typing import Any

import numpy as np
from scipy.special import stdtrit

from kgfit import checks
from kgfit.models import KGEModel
from kgfit.ranking.baselines import BASELINES
from kgfit.ranking.ranks import Ranks

#: Where `record.notes` keeps the assessment and the history of a model that was then refitted.
BEFORE_REFIT = "before_refit"

# Facts × entities that are scored unless asked for more, and the fewest facts that are ranked.
_MODEL_PAIRS, _BASELINE_PAIRS = 10**10, 15 * 10**7
_FEWEST_FACTS, _MOST_BASELINE_FACTS = 200, 5000
_RANK_EDGES = (1, 3, 10, 30, 100, 300, 1000)


def assess(
    model: KGEModel,
    facts: Any = None,
    sample: int | None = None,
    baselines: bool = True,
    progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Ranks held-out facts by the model and by each baseline, and compares them.

    Args:
        facts: Anything that `evaluate` takes; by default the test split, or else the valid one.
            A refitted model has neither, and gives the assessment from before the refit.
        sample: Rank only this many facts. By default, a large graph is sampled.
        progress: Whether to show a progress bar while the model ranks.
        **options: `side`, `filtered` and `candidates`, as in `evaluate`.

    Returns:
        Values that JSON can hold: `split`, the number of `facts`, `before_refit`, the `verdict` in
        words, and for the `model` and each of the `baselines` its metrics, `count` and 95%
        `intervals`. `by_relation`, `by_degree` and `by_rank` break those down.
    """
    split = "given"
    if facts is None:
        if BEFORE_REFIT in model.record.notes and not options:
            return model.record.notes[BEFORE_REFIT]["assessment"] | {BEFORE_REFIT: True}
        split = "test" if len(model.graph.test) else "valid"
        facts = getattr(model.graph, split)
    ranking = model.ranking(facts, **options)
    if sample is None:
        sizes = [max(p // model.num_nodes, _FEWEST_FACTS) for p in (_MODEL_PAIRS, _BASELINE_PAIRS)]
        sizes[1] = min(sizes[1], _MOST_BASELINE_FACTS)
    else:
        sizes = [checks.whole("sample", sample)] * 2
    order = np.random.default_rng(0).permutation(len(ranking.facts))
    own_rows, shared_rows = (np.sort(order[:size]) for size in sizes)

    own = ranking._replace(facts=ranking.facts[own_rows]).by(model.scorer(), progress)
    paired = own[np.searchsorted(own_rows, shared_rows)]
    training = model.knowledge.training
    if baselines and not len(training):
        warnings.warn("The model holds no training facts, so it has no baselines.", stacklevel=2)
    others = {
        name: ranking._replace(facts=paired.facts).by(rule(training))
        for name, rule in BASELINES.items()
        if baselines and len(training)
    }
    leads = {name: _lead(paired, ranks) for name, ranks in others.items()}
    everyone = {"model": own, **others}
    return {
        "split": split,
        "facts": len(order),
        "sides": list(ranking.sides),
        "filtered": ranking.known is not None,
        BEFORE_REFIT: False,
        "model": {"name": type(model).__name__, **_measured(own)},
        "baselines": [{"name": name, **_measured(others[name]), **leads[name]} for name in others],
        "verdict": _verdict(leads),
        "by_relation": _by_relation(everyone),
        "by_degree": _by_degree({**everyone, "model": paired}, model.knowledge.degrees),
        "by_rank": _by_rank({**everyone, "model": paired}),
    }


def interval(values: np.ndarray, facts: np.ndarray) -> list[float] | None:
    """The 95% interval of the mean of `values` `(facts, sides)`; `None` for too few facts.

    The two queries of a fact go well or badly together, and so do all facts between the same two
    entities. So pairs of entities, not queries, count as the independent draws.
    """
    ends = np.sort(facts[:, ::2], axis=1).astype(np.int64)
    pairs = np.unique(ends[:, 0] << 32 | ends[:, 1], return_inverse=True)[1]
    mean = values.mean()
    residuals = np.bincount(pairs, values.mean(axis=1) - mean)
    if (count := len(residuals)) < 2:
        return None
    error = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
    reach = stdtrit(count - 1, 0.975) * error
    return [float(mean - reach), float(mean + reach)]


def _measured(ranks: Ranks) -> dict[str, Any]:
    intervals = {}
    for name, values in ranks.terms().items():
        limits = (1, None) if name == "mean_rank" else (0, 1)
        bounds = interval(values, np.asarray(ranks.facts))
        intervals[name] = bounds and np.clip(bounds, *limits).tolist()
    return {**ranks.metrics(), "count": len(ranks), "intervals": intervals}


def _lead(model: Ranks, baseline: Ranks) -> dict[str, Any]:
    """By how much MRR the model is ahead on the same facts."""
    gains = 1 / model.values - 1 / baseline.values
    bounds = interval(gains, np.asarray(model.facts))
    return {"model_lead": float(gains.mean()), "model_lead_interval": bounds}


def _verdict(leads: dict[str, dict[str, Any]]) -> str | None:
    if not leads:
        return None
    best = min(leads, key=lambda name: leads[name]["model_lead"])
    lead, bounds = leads[best]["model_lead"], leads[best]["model_lead_interval"]
    if lead == 0:
        return f"The model is no better than the {best} baseline."
    outcome = f"loses to the {best} baseline" if lead < 0 else f"beats the best baseline, {best},"
    is_clear = bounds is not None and bounds[0] * bounds[1] > 0
    doubt = "" if is_clear else ", but on so few facts that may be chance"
    return f"The model {outcome} by {abs(lead):.3f} MRR{doubt}."


def _by_relation(everyone: dict[str, Ranks]) -> list[dict[str, Any]]:
    parts = {name: ranks.by_relation() for name, ranks in everyone.items()}
    own, relations = parts.pop("model"), everyone["model"].facts.graph.relations
    rows = [
        {
            "relation": label,
            "name": relations.display(ranks.facts[0, 1])[0],
            "count": len(ranks),
            **ranks.metrics(),
            "baselines": {
                name: part[label].metrics()["mrr"] for name, part in parts.items() if label in part
            },
        }
        for label, ranks in own.items()
    ]
    return sorted(rows, key=lambda row: -row["count"])


def _by_degree(everyone: dict[str, Ranks], degrees: np.ndarray) -> list[dict[str, Any]]:
    """MRR by the number of training facts that the answer is in: 0, 1 to 3, 4 to 15, ..."""
    own = everyone["model"]
    answers = np.asarray(own.facts)[:, [0 if side == "head" else 2 for side in own.sides]]
    edges = np.append(0, 4 ** np.arange(17))
    bands = np.searchsorted(edges, degrees[answers], side="right") - 1
    return [
        {
            "degree": _span(edges[band], edges[band + 1] - 1),
            "queries": int((bands == band).sum()),
            "mrr": {n: float((1 / r.values[bands == band]).mean()) for n, r in everyone.items()},
        }
        for band in np.unique(bands)
    ]


def _by_rank(everyone: dict[str, Ranks]) -> list[dict[str, Any]]:
    """The share of the queries whose answer has rank 1, 2 to 3, 4 to 10, ..."""
    worst = max(ranks.values.max() for ranks in everyone.values())
    edges = [0, *(edge for edge in _RANK_EDGES if edge < worst), int(np.ceil(worst))]
    return [
        {
            "rank": _span(low + 1, high),
            "share": {
                name: float(((low < ranks.values) & (ranks.values <= high)).mean())
                for name, ranks in everyone.items()
            },
        }
        for low, high in zip(edges, edges[1:], strict=False)
    ]


def _span(first: int, last: int) -> str:
    return f"{first:,}" if first == last else f"{first:,}–{last:,}"
