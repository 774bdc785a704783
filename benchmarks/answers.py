"""How fast and how good a default ComplEx's answers are.

Usage: python -m benchmarks.answers TASK... [--data NAME] [--split test] [--models FOLDER]

    speed        a batch of top-10 queries, beside ranking
    relations    how often `predict_relations` names a held-out fact's relation
    kinds        held-out facts that the constraints on answers would hide
    calibration  accuracy and calibration error against a dataset's false facts (codex-s)
    extend       entities added by `extend`, against training with them from the start

With `--models`, each model is trained once and kept in that folder with its training time.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kgfit
from kgfit.data.directions import both_ways
from kgfit.data.knowledge import Knowledge
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.constraints import Constraints

LEFT_OUT, BINS = 200, 10


class Setting(NamedTuple):
    name: str
    graph: kgfit.KnowledgeGraph
    split: str
    folder: Path | None

    @property
    def facts(self) -> kgfit.Triplets:
        return getattr(self.graph, self.split)

    def model(self, graph: kgfit.KnowledgeGraph | None = None) -> kgfit.KGEModel:
        """A model of the dataset or of a part of it, whose history holds its training `seconds`."""
        graph = graph or self.graph
        path = self.folder and self.folder / f"{self.name}-{graph.num_nodes}.keras"
        if path and path.exists():
            return kgfit.load(path)
        kind, start = kgfit.ComplEx, time.perf_counter()
        model = kind.from_graph(graph, seed=0)
        model.compile()
        model.fit(graph.train, verbose=0)
        model.record.history[-1]["seconds"] = time.perf_counter() - start
        if path:
            model.save(path)
        return model


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def speed(setting: Setting) -> None:
    model = setting.model()
    facts = setting.facts[_is_trained(model, setting.facts)]
    rows = facts.labels()
    heads, relations, tails = map(list, zip(*rows, strict=True))

    def ask() -> None:
        model.predict_tails(heads, relations)
        model.predict_heads(relations, tails)

    rounds = [(timed(ask)[1], timed(model.rank, facts)[1]) for _ in range(4)][1:]
    asking, ranking = (2 * len(facts) / statistics.median(s) for s in zip(*rounds, strict=True))
    print(
        f"Queries a second: top-10 {asking:,.0f}, ranking {ranking:,.0f} ({asking / ranking:.0%})"
    )


def relations(setting: Setting) -> None:
    model = setting.model()
    heads, truth, tails = np.asarray(setting.facts[_is_trained(model, setting.facts)]).T
    for candidates in (None, "role"):
        answers = model.predict_relations(heads, tails, 10, "train", candidates).ids
        hits = {
            k: sum(r in ids[:k] for r, ids in zip(truth, answers, strict=True)) / len(setting.facts)
            for k in (1, 3, 10)
        }
        shares = ", ".join(f"top {k} {share:.3f}" for k, share in hits.items())
        print(f"predict_relations(candidates={candidates!r}): {shares}")


def kinds(setting: Setting) -> None:
    constraints = Constraints.of(Knowledge(setting.graph))
    facts = np.asarray(setting.facts)
    facts = facts[~constraints.untrained_entities[facts[:, ::2]].any(axis=1)]
    _, roles, answers = both_ways(facts, setting.graph.num_relations).T
    hidden = constraints.misfits(roles, answers)
    offered = constraints.takes @ np.bincount(constraints.kinds, None, constraints.takes.shape[1])
    print(
        f"Kinds hide {hidden.sum():,} of {len(hidden):,} true answers ({hidden.mean():.2%}), and "
        f"{1 - offered[roles].mean() / len(constraints.kinds):.0%} of all entities"
    )


def calibration(setting: Setting) -> None:
    model, graph = setting.model(), setting.graph
    facts = np.concatenate([graph.test, graph.test_false])
    is_true = np.arange(len(facts)) < len(graph.test)
    probabilities = model.calibrate(graph.valid, graph.valid_false).predict_proba(facts)
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    error = np.abs(np.bincount(bins, probabilities - is_true)).sum() / len(facts)
    accuracy = ((probabilities > 0.5) == is_true).mean()
    print(f"Accuracy {accuracy:.3f}, calibration error {error:.3f}")


def extend(setting: Setting) -> None:
    graph, full = setting.graph, setting.model()
    trained = np.flatnonzero(full.knowledge.degrees)
    left_out = np.random.default_rng(0).choice(trained, LEFT_OUT, replace=False)

    def is_theirs(facts: kgfit.Triplets) -> np.ndarray:
        return np.isin(np.asarray(facts)[:, [0, 2]], left_out).any(axis=1)

    labels = graph.entities.labels_of(np.setdiff1d(np.arange(graph.num_nodes), left_out))
    smaller = kgfit.KnowledgeGraph(Vocabulary(labels), graph.relations)
    before = setting.model(smaller.with_splits(train=graph.train[~is_theirs(graph.train)]))
    grown, seconds = timed(before.extend, graph.train[is_theirs(graph.train)])
    retraining = full.record.history[-1]["seconds"]
    print(f"extend {seconds:.2f} s, retraining {retraining:.1f} s ({seconds / retraining:.1%})")
    theirs, others = (setting.facts[is_theirs(setting.facts) == side] for side in (True, False))
    for title, facts, models in (
        ("facts of theirs", theirs, {"extended": grown, "retrained": full}),
        ("other facts", others, {"before": before, "extended": grown, "retrained": full}),
    ):
        figures = (f"{name} {m.rank(facts).metrics()['mrr']:.3f}" for name, m in models.items())
        print(f"MRR of {len(facts):,} {title}: {', '.join(figures)}")


def _is_trained(model: kgfit.KGEModel, facts: kgfit.Triplets) -> np.ndarray:
    return (model.knowledge.degrees[np.asarray(facts)[:, [0, 2]]] > 0).all(axis=1)


def main() -> None:
    tasks = {task.__name__: task for task in (speed, relations, kinds, calibration, extend)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--data", default="fb15k-237")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    if options.models:
        options.models.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", ".*in no training fact")
    setting = Setting(
        options.data, kgfit.datasets.load(options.data), options.split, options.models
    )
    for task in options.tasks:
        tasks[task](setting)


if __name__ == "__main__":
    main()
