"""One self-contained HTML page about a model."""

from __future__ import annotations

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from threadpoolctl import threadpool_limits

from kgfit.inference.predictor import Predictor
from kgfit.report import charts
from kgfit.report.audit import QuickAudit
from kgfit.report.entity_map import entity_map
from kgfit.report.paths import drawing
from kgfit.report.subject import Subject

if TYPE_CHECKING:
    from kgfit.models import KGEModel, PathRanker

__all__ = ["page"]

_NEW_FACTS, _DRAWN_PATHS, _MOST_RULES, _MOST_RELATIONS = 20, 5, 20, 500
# Facts × entities up to which the search for new facts takes about a minute or less.
_MOST_SEARCHED = 10**10

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("kgfit.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(whole="{:,.0f}".format, decimal="{:.3f}".format)


def page(model: KGEModel | PathRanker | str | os.PathLike[str], title: str = "Model report") -> str:
    """The HTML: metrics beside the baselines', learning curves, a map and the top new facts.

    It has no script and loads nothing. What the model has no facts or history for is left out.

    Args:
        model: A model, or its file. One from `kgfit train` is quickest, as it holds its metrics.
    """
    subject = Subject.saved(model) if isinstance(model, str | os.PathLike) else Subject.of(model)
    predictor, assessment = subject.predictor, subject.assessment
    knowledge = predictor.index.knowledge
    # After a refit, the curves with a validation MRR are those of the run that was assessed.
    run = predictor.fitted.before_refit or subject.record
    work = len(knowledge.training) * knowledge.graph.num_nodes
    # Each of the two leaves a core idle for much of its time, and the audit calls no backend.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        auditing = pool.submit(QuickAudit.of, predictor)
        found = predictor.discover(k=_NEW_FACTS) if 0 < work <= _MOST_SEARCHED else None
    explained = []
    if found and predictor.fitted.second_stage:
        explained = [predictor.explainer.explain(np.array(fact), 1) for fact in found.ids]
    return _templates.get_template("page.html").render(
        title=title,
        graph=knowledge.graph,
        channels=subject.channels,
        num_facts=len(knowledge.training),
        kind=subject.kind,
        assessment=assessment,
        most_relations=_MOST_RELATIONS,
        curves=charts.learning_curves(run.history, run.kept_epoch),
        by_degree=assessment and charts.bars(assessment["by_degree"], "degree", "mrr"),
        by_rank=assessment and charts.bars(assessment["by_rank"], "rank", "share"),
        map=predictor.embedding and entity_map(predictor),
        is_too_large=work > _MOST_SEARCHED,
        found=found,
        paths=[(why, drawn) for why in explained if (drawn := drawing(why))][:_DRAWN_PATHS],
        quick=auditing.result(),
        rules=_strongest_rules(predictor),
    )


def _strongest_rules(predictor: Predictor) -> list[dict[str, Any]]:
    """The surest rules, each once, and at most three for a relation."""
    if (stage := predictor.fitted.second_stage) is None:
        return []
    relations, chosen = predictor.index.relations, {}
    counts: Counter[str] = Counter()
    for rule in stage.rules.table(relations.display(np.arange(len(relations))))[:2000].to_pylist():
        if rule["rule"] not in chosen and counts[rule["relation"]] < 3:
            chosen[rule["rule"]] = rule
            counts[rule["relation"]] += 1
    return list(chosen.values())[:_MOST_RULES]
