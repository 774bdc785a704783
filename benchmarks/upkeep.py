"""What a saved model makes of facts that it was not trained on: `python -m benchmarks.upkeep`.

`withheld`: a dataset's training facts are given as one file, so kgfit holds a tenth of them out.
The default model and a refitted one then rank facts that neither has seen.

`update`: a model is trained without 1% of the facts, which `update` then adds.
"""

import argparse
import time
import warnings

import numpy as np

import kgfit
from kgfit.data.triplets import joined
from kgfit.models import ModelState
from kgfit.workflow import Plan
from kgfit.workflow.training import train


def mrr(model: kgfit.KGEModel, facts: kgfit.Triplets, rerank: bool = True) -> float:
    return model.evaluate(facts, verbose=0, rerank=rerank)[0]


def withheld(dataset: kgfit.KnowledgeGraph, facts: kgfit.Triplets) -> None:
    none = dataset.test[:0]
    graph = dataset.with_splits(valid=none, test=none).split()
    model, _ = train(graph)
    # As `--refit` does, without repeating the first training.
    refitted = Plan().build(graph, regularizer=model.recipe.regularizer)
    everything = joined(graph, [graph.train, graph.valid, graph.test])
    refitted.fit(everything, epochs=model.record.kept_epoch, verbose=0)
    ModelState.of(refitted).keep(second_stage=model.predictor.second_stage())
    for title, each in (("default", model), ("refitted", refitted)):
        print(f"{title}: MRR {mrr(each, facts):.3f}, alone {mrr(each, facts, False):.3f}")


def update(dataset: kgfit.KnowledgeGraph, facts: kgfit.Triplets) -> None:
    is_late = np.random.default_rng(0).random(len(dataset.train)) < 0.01
    start = time.perf_counter()
    model = Plan().build(dataset.with_splits(train=dataset.train[~is_late]))
    model.fit(model.graph.train, verbose=0)
    embedded = time.perf_counter()
    model.fit_reranker()
    trained = time.perf_counter()
    updated = model.update(add=dataset.train[is_late])
    updated.predict_tails(*dataset.train[:1].labels()[0][:2])
    seconds = time.perf_counter() - trained
    print(
        f"update and a first answer: {seconds:.1f} s; training: {embedded - start:.1f} s, and "
        f"{trained - start:.1f} s with the second stage"
    )
    for title, each in (("before", model), ("updated", updated)):
        print(f"{title}: MRR {mrr(each, facts):.3f}, alone {mrr(each, facts, False):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["withheld", "update"])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*in no training fact")
    for name in arguments.data:
        dataset = kgfit.datasets.load(name)
        print(name, flush=True)
        {"withheld": withheld, "update": update}[arguments.task](
            dataset, getattr(dataset, arguments.split)
        )


if __name__ == "__main__":
    main()
