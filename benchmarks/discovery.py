"""Whether discoveries and their probabilities come true, and what the search costs.

Usage: python -m benchmarks.discovery withheld NAME... [--shares 10 2] [--seed 0] [--models FOLDER]
       python -m benchmarks.discovery recall NAME [--shares 10] [--seed 0] [--models FOLDER]
       python -m benchmarks.discovery scale ENTITIES...

    withheld  withholds a share of a dataset, trains on the rest, and checks the best new facts
    recall    the share of the best 1,000 of a far wider search that the bounded one finds
    scale     the time for a random graph with hubs, and five facts an entity

With `--models`, each model is trained once and kept in that folder. Times are CPU seconds.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import kgfit
from kgfit.inference.answers import Discoveries
from kgfit.inference.predictor import Predictor

Fact = tuple[str, str, str]
COUNT, WIDER = 1000, 4


class Trial(NamedTuple):
    """A default model of all but `percent` of a dataset, and the facts that it never saw."""

    title: str
    predictor: Predictor
    withheld: set[Fact]
    share: float

    @classmethod
    def of(cls, name: str, percent: int, seed: int, folder: Path) -> "Trial":
        graph = kgfit.datasets.load(name)
        facts = sorted({*graph.train.labels(), *graph.valid.labels(), *graph.test.labels()})
        order = np.random.default_rng(seed).permutation(len(facts))
        withheld = {facts[row] for row in order[: round(len(facts) * percent / 100)]}
        if not (path := folder / f"{name}-{percent}-{seed}.keras").exists():
            kept = [fact for fact in facts if fact not in withheld]
            kgfit.workflow.train(kgfit.KnowledgeGraph.from_triplets(kept).split(), out=path)
        return cls(f"{name}, {percent}%", kgfit.load_predictor(path), withheld, percent / 100)


def timed(predictor: Predictor, k: int, missing: float | None) -> tuple[Discoveries, float]:
    start = time.process_time()
    return predictor.discover(k=k, missing=missing), time.process_time() - start


def withheld(trial: Trial) -> Discoveries:
    predictor = trial.predictor
    found, seconds = timed(predictor, COUNT, trial.share)
    facts = np.array(found.ids)
    hits = np.array([fact in trial.withheld for fact in found.labels])
    figures = {"found": hits, "stated": found.probabilities}
    figures["stated without the share"] = predictor.predict_proba(facts)
    for k in (100, COUNT):
        means = ", ".join(f"{title} {np.mean(row[:k]):.3f}" for title, row in figures.items())
        print(f"{trial.title}, best {k:,}: {means}")
    new = (hits & ~predictor.index.known.contains(facts[:, ::-1])).sum()
    print(f"{trial.title}: {new} withheld facts whose reverse is unknown, in {seconds:.1f} s")
    for query in (("Portugal", "borders"), ("Peru", "currency")) * ("countries" in trial.title):
        answers = predictor.predict_tails(*query, missing=trial.share)
        rows = zip(answers.labels, answers.probabilities or [], strict=True)
        wrong = max(chance for tail, chance in rows if (*query, tail) not in trial.withheld)
        print(f"{trial.title}: the likeliest wrong answer of {' '.join(query)} has {wrong:.3f}")
    return found


def recall(trial: Trial, found: Discoveries) -> None:
    """The wider search scores all entities for each query, and weighs `WIDER` times as many."""
    from kgfit.inference import search, vector_search

    with (
        mock.patch.multiple(vector_search, _LEAST_CANDIDATES=2**30, _MOST_CANDIDATES=2**30),
        mock.patch.multiple(
            search,
            _LEAST_QUERIES=WIDER * search._LEAST_QUERIES,
            _QUERIES_FOR_A_FACT=WIDER * search._QUERIES_FOR_A_FACT,
        ),
    ):
        wider, seconds = timed(trial.predictor, COUNT, trial.share)
    share = len({*found.ids} & {*wider.ids}) / len(wider)
    print(f"{trial.title}: {share:.1%} of the wider search's list, which took {seconds:.0f} s")


def scale(sizes: list[int]) -> None:
    """The second stage holds no entity, so that of the first graph serves them all."""
    from benchmarks.scale import compiled_model, random_graph
    from kgfit.models import ModelState

    fitted = None
    for entities in sizes:
        graph = random_graph(entities)
        model = compiled_model(graph.with_splits(valid=graph.test, test=graph.test[:0]), reals=32)
        model.fit(model.graph.train, epochs=1, steps_per_epoch=50, verbose=0)
        fitted = fitted or model.fit_reranker().predictor.fitted
        ModelState.of(model).keep(second_stage=fitted.second_stage, chances=fitted.chances)
        print(f"{entities:,} entities: {timed(model.predictor, 100, None)[1]:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["withheld", "recall", "scale"])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--shares", type=int, nargs="+", default=[10, 2], help="in percent")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    if options.task == "scale":
        scale(list(map(int, options.data)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.models or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in options.data:
            for percent in options.shares:
                trial = Trial.of(name, percent, options.seed, folder)
                found = withheld(trial)
                if options.task == "recall":
                    recall(trial, found)


if __name__ == "__main__":
    main()
