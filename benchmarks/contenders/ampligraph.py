"""AmpliGraph, in an environment of its own. Its RotatE is always the sum of moduli."""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf
from ampligraph.latent_features import ScoringBasedEmbeddingModel

from benchmarks.cases import Case
from benchmarks.graphs import Graph
from benchmarks.harness import Tick
from benchmarks.race import Check, complex_mrr

DISTRIBUTION = "ampligraph"
LACKS = ("TransE-L2",)
tf.get_logger().setLevel("ERROR")


def _model(case: Case, negatives: int = 1, loss: str | None = None) -> Any:
    model = ScoringBasedEmbeddingModel(negatives, case.channels, case.family)
    classic_loss = "pairwise" if case.family in ("TransE", "DistMult") else "nll"
    optimizer = tf.keras.optimizers.legacy.Adagrad(0.1, initial_accumulator_value=1e-6)
    model.compile(optimizer, loss or classic_loss)
    # It makes Adagrad's gradients dense for the sake of GPUs. Sparse ones are faster on a CPU.
    model.optimizer.gpu_workaround = False
    return model


def _ticking(event: str, count: int, size: int, tick: Tick, work: int = 1) -> list[Any]:
    """Callbacks that tick `work` for each fact of each batch."""
    sizes = itertools.cycle([min(size, count - start) for start in range(0, count, size)])
    hooks = {event: lambda *_: tick(work * next(sizes))}
    return [type("Ticking", (tf.keras.callbacks.Callback,), hooks)()]


def _train(model: Any, graph: Graph, size: int, tick: Tick) -> None:
    facts = np.random.default_rng(0).permutation(graph.train)  # It does not shuffle.
    callbacks = _ticking("on_train_batch_end", len(facts), size, tick)
    model.fit(facts, size, epochs=10**6, verbose=False, callbacks=callbacks)


def classic(case: Case, graph: Graph, tick: Tick) -> None:
    _train(_model(case), graph, case.size, tick)


def published(case: Case, graph: Graph, tick: Tick) -> None:
    model = ScoringBasedEmbeddingModel(10, case.channels, case.family)
    model.compile("adam", "multiclass_nll")
    _train(model, graph, case.size, tick)


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    model, facts = _model(case), graph.test[: case.size]
    # It ranks only after `fit`, and only what it met there: one fact an entity introduces them.
    ids = np.arange(max(graph.num_nodes, graph.num_relations))
    everything = ids[:, None] % [graph.num_nodes, graph.num_relations, graph.num_nodes]
    model.fit(everything, 2**16, epochs=1, verbose=False)
    size, known = min(graph.facts_at_once(case.reals, 2**27), 256), {"known": graph.rivals(facts)}
    # Each call traces anew, so one call gets more facts than it will finish.
    facts = np.resize(facts, (2**17, 3))
    callbacks = _ticking("on_test_batch_end", len(facts), size, tick, work=2)
    model.evaluate(facts, size, verbose=False, use_filter=known, callbacks=callbacks)


def learn(case: Case, graph: Graph, check: Check) -> None:
    """Softmax over 20 negatives a fact, with sparse Adagrad."""
    model = _model(case, negatives=20, loss="multiclass_nll")

    def table(kind: str, ids: np.ndarray, rows: int) -> np.ndarray:
        vectors, seen = np.zeros((rows, case.channels), np.complex64), np.unique(ids)
        real, imaginary = np.split(model.get_embeddings(seen, kind), 2, axis=1)
        vectors[seen] = real + 1j * imaginary
        return vectors

    def mrr() -> float:
        nodes = table("e", graph.train[:, [0, 2]], graph.num_nodes)
        return complex_mrr(graph, nodes, table("r", graph.train[:, 1], graph.num_relations))

    _train(model, graph, 1024, lambda _: check(mrr))
