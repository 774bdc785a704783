"""kgfit, through `fit`, `evaluate` and `predict_tails`. `compile` only says what the work is."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import kgfit.models
from benchmarks.cases import Case, shared_negatives
from benchmarks.graphs import Graph
from benchmarks.harness import Tick, repeat
from benchmarks.race import Check
from kgfit.sampling import PerTriplet, Sampler, Shared

# isort: split
import keras

DISTRIBUTION = "kgfit"
_ENDLESS = 10**6


@functools.lru_cache(1)
def _indexed(graph: Graph) -> kgfit.KnowledgeGraph:
    sizes = graph.num_nodes, graph.num_relations
    return kgfit.KnowledgeGraph.from_ids(*sizes, graph.train, graph.valid, graph.test)


def _model(case: Case, graph: Graph) -> Any:
    norms = {"TransE": 1, "TransE-L2": 2, "RotatE": 2, "RotatE-L1": 1}
    options = {"p_norm": norms[case.model]} if case.model in norms else {}
    return getattr(kgfit, case.family).from_graph(_indexed(graph), case.channels, seed=0, **options)


def _fit(model: Any, graph: Graph, after_epoch: Callable[[], None], **options: Any) -> None:
    # A callback on batches would change how `fit` runs them.
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: after_epoch())
    model.fit(_indexed(graph).train, epochs=_ENDLESS, verbose=0, callbacks=[callback], **options)


def _fit_in_rounds(model: Any, case: Case, graph: Graph, tick: Tick, most_steps: int) -> None:
    """Cuts long epochs short, so that there are several samples in a few seconds."""
    batches = math.ceil(len(graph.train) / case.size)
    steps = most_steps if batches > most_steps else None
    facts = len(graph.train) * (steps or batches) / batches
    _fit(model, graph, lambda: tick(facts), batch_size=case.size, steps_per_epoch=steps)


def classic(case: Case, graph: Graph, tick: Tick) -> None:
    # The plain constructor builds the model that PyTorch Geometric has.
    model = getattr(kgfit, case.family)(graph.num_nodes, graph.num_relations, case.channels, seed=0)
    _indexed(graph)
    tick(0)
    model.compile("adagrad", model.classic_loss, PerTriplet(1), regularizer=None)
    _fit_in_rounds(model, case, graph, tick, most_steps=96)


def published(case: Case, graph: Graph, tick: Tick) -> None:
    model = getattr(kgfit, case.family)(graph.num_nodes, graph.num_relations, case.channels, seed=0)
    _indexed(graph)
    tick(0)
    model.compile("adam", "softmax", PerTriplet(10), regularizer=None)
    _fit_in_rounds(model, case, graph, tick, most_steps=10)


def shared(case: Case, graph: Graph, tick: Tick) -> None:
    model, count = _model(case, graph), shared_negatives(graph.num_nodes)
    tick(0)
    model.compile(loss="softmax", negatives=count if count < graph.num_nodes - 1 else "all")
    _fit_in_rounds(model, case, graph, tick, most_steps=32)


def _matched(case: Case, graph: Graph, tick: Tick, negatives: Sampler, most_facts: int) -> None:
    """The softmax and Adagrad, without the regularizer or dropout that a recipe would add."""
    model = _model(case, graph)
    tick(0)
    model.compile(recipe=kgfit.Recipe(loss="softmax", negatives=negatives))
    _fit_in_rounds(model, case, graph, tick, most_steps=max(most_facts // case.size, 1))


def matched_classic(case: Case, graph: Graph, tick: Tick) -> None:
    _matched(case, graph, tick, PerTriplet(1), most_facts=96 * 1024)


def matched_shared(case: Case, graph: Graph, tick: Tick) -> None:
    _matched(case, graph, tick, Shared(shared_negatives(graph.num_nodes)), most_facts=32 * 1024)


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    model, facts = _model(case, graph), _indexed(graph).test[: case.size]
    tick(0)
    repeat(lambda: model.evaluate(facts, verbose=0), 2 * len(facts), tick)


def topk(case: Case, graph: Graph, tick: Tick) -> None:
    model, (heads, relations, _) = _model(case, graph), graph.train[: case.size].T
    tick(0)
    repeat(lambda: model.predict_tails(heads, relations, k=10).labels, len(heads), tick)


def learn(case: Case, graph: Graph, check: Check) -> None:
    model = _model(case, graph)
    model.compile()

    def mrr() -> float:
        return model.evaluate(model.graph.test, verbose=0, return_dict=True)["mrr"]

    _fit(model, graph, lambda: check(mrr))


def rgcn(case: Case, graph: Graph, tick: Tick) -> None:
    from examples.rgcn_link_prediction import reference_model

    model = reference_model(_indexed(graph), case.channels)
    tick(0)
    _fit(model, graph, lambda: tick(1))


def reading(path: Path) -> kgfit.KnowledgeGraph:
    return kgfit.KnowledgeGraph.from_file(path)


def save(case: Case, graph: Graph, path: Path) -> None:
    _model(case, graph).save(f"{path}.keras")


def answer(path: Path) -> Any:
    model = kgfit.load(f"{path}.keras")
    head, relation, _ = np.asarray(model.graph.train)[0]
    return model.predict_tails(head, relation, k=10).labels
