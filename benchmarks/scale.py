"""How a step's time and the peak memory grow with the entities, and one whole run on a large graph.

Usage: python -m benchmarks.scale steps [--entities 20000 300000 3000000] [--reals 64]
       python -m benchmarks.scale whole [--entities 10000000] [--steps N]
       python -m benchmarks.scale sharded [--entities 100000 1000000] [--devices 8]

The graph is random, with five facts an entity, skewed degrees and 100 relations. The model is
ComplEx, with 64 reals and its default recipe. Each size runs in a process of its own, on Linux.
"""

import argparse
import contextlib
import math
import multiprocessing
import os
import re
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import kgfit
from benchmarks.harness import peak_gigabytes, reset_peak, spread

RELATIONS, FACTS_AN_ENTITY, HELD_OUT, BATCH_SIZE = 100, 5, 2000, 1024


def random_graph(entities: int) -> Any:
    random = np.random.default_rng(0)
    facts = np.empty((FACTS_AN_ENTITY * entities + HELD_OUT, 3), np.int32)
    # Shuffled, so that the frequent entities are not neighbours in memory.
    places = random.permutation(entities).astype(np.int32)
    for block in np.array_split(facts, len(facts) // 2**20 + 1):
        block[:, [0, 2]] = places[(random.random((len(block), 2)) ** 2 * entities).astype(int)]
        block[:, 1] = random.integers(RELATIONS, size=len(block))
    facts.flags.writeable = False  # So the graph needs no copy.
    return kgfit.KnowledgeGraph.from_ids(
        entities, RELATIONS, train=facts[HELD_OUT:], test=facts[:HELD_OUT]
    )


def compiled_model(graph: Any, reals: int = 64) -> Any:
    model = kgfit.ComplEx.from_graph(graph, hidden_channels=reals // 2, seed=0)
    model.compile(batch_size=BATCH_SIZE)
    return model


def table_gigabytes(model: Any) -> float:
    return sum(4 * math.prod(v.shape) for v in model.weights + model.optimizer.variables) / 1e9


def steps(entities: int, count: int | None, reals: int) -> None:
    """Times epochs of `count` steps. The first, which compiles, is left out."""
    graph, count, ends = random_graph(entities), count or 192, []
    model = compiled_model(graph, reals)
    import keras  # After kgfit, which picks the backend.

    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(graph.train, epochs=6, steps_per_epoch=count, callbacks=[clock], verbose=0)
    step, tables, peak = (
        spread(np.diff(ends) * 1e3 / count),
        table_gigabytes(model),
        peak_gigabytes(),
    )
    print(
        f"{entities:>11,} entities: {step['median']:.2f} ms a step ({step['low']:.2f} to "
        f"{step['high']:.2f}); tables and slots {tables:.2f} GB, peak {peak:.2f} GB, "
        f"{peak / tables:.2f}x"
    )


def compiled_step(model: Any) -> Any:
    """The program that XLA makes of a fitted model's step, for each device."""
    import jax

    from kgfit.backend.on_jax import state_variables

    state = tuple([variable.value for variable in group] for group in state_variables(model))
    batch = kgfit.TripletDataset(model.graph.train, model.recipe.batch_size)[0]
    return jax.jit(model.train_step, donate_argnums=0).lower(state, batch).compile()


def sharded(entities: int, devices: int) -> None:
    """Reads from the compiled step what one of `devices` CPU devices holds, computes and sends."""
    os.environ["JAX_NUM_CPU_DEVICES"] = str(devices)
    if devices > 1:
        kgfit.distribution.shard()
    model = compiled_model(random_graph(entities))
    model.fit(model.graph.train, epochs=1, steps_per_epoch=1, verbose=0)
    step, sizes = compiled_step(model), {"all-reduce": 0, "all-gather": 0}
    pattern = r"= (.*?) (all-\w+|all-to-all|collective-permute|reduce-scatter)\("
    exchanges = re.findall(pattern, step.as_text())
    for result, kind in exchanges:
        for shape in re.findall(r"32\[([\d,]*)\]", result):
            sizes[kind] = sizes.get(kind, 0) + 4 * math.prod(map(int, re.findall(r"\d+", shape)))
    print(
        f"{entities:>11,} entities, each of {devices} devices: "
        f"{step.memory_analysis().argument_size_in_bytes / 1e6:.1f} MB of state, "
        f"{step.cost_analysis()['flops'] / 1e6:.1f} MFLOP, {len(exchanges)} exchanges, "
        + ", ".join(f"{kind} {size / 1e6:.2f} MB" for kind, size in sizes.items())
    )


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    reset_peak()
    start = time.perf_counter()
    yield
    print(f"{name:<58}{time.perf_counter() - start:7.1f} s{peak_gigabytes():7.2f} GB", flush=True)


def train_and_save(entities: int, count: int | None, path: Path) -> Any:
    warnings.filterwarnings("ignore", "(?s).*no training fact")
    with stage("Draw and index the facts"):
        graph = random_graph(entities)
    with stage("Make and compile the model"):
        model = compiled_model(graph)
    print(f"{graph!r}; tables and slots {table_gigabytes(model):.2f} GB")
    epoch = math.ceil(len(graph.train) / BATCH_SIZE)
    with stage(f"Train {count or epoch:,} of an epoch's {epoch:,} steps"):
        model.fit(graph.train, epochs=1, steps_per_epoch=count, verbose=0)
    with stage("Index the known facts, and rank 1 fact"):
        model.evaluate(graph.test[:1], verbose=0)
    with stage("Rank 64 facts, both sides, among all entities"):
        model.evaluate(graph.test[:64], verbose=0)
    with stage(f"Rank {len(graph.test):,} facts among 500 sampled entities each"):
        model.evaluate(graph.test, negatives=500, verbose=0)
    head, relation, _ = graph.train[0]
    for name in ("Answer a first query", "Answer another"):
        with stage(name):
            answers = model.predict_tails(head, relation)
    with stage("Save"):
        model.save(path)
    return (head, relation), answers.labels


def load_and_answer(path: Path, query: tuple[int, int], expected: list[str]) -> None:
    with stage(f"Load {path.stat().st_size / 1e9:.2f} GB in a new process"):
        model = kgfit.load(path)
    with stage("Answer the query again, indexing the known facts first"):
        assert model.predict_tails(*query).labels == expected


def alone(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["steps", "whole", "sharded"])
    parser.add_argument("--entities", type=int, nargs="+")
    parser.add_argument("--steps", type=int, help="steps an epoch; for `whole`, all by default")
    parser.add_argument("--reals", type=int, default=64, help="for `steps`")
    parser.add_argument("--devices", type=int, default=8, help="for `sharded`")
    arguments = parser.parse_args()
    if arguments.what == "steps":
        for entities in arguments.entities or [20_000, 300_000, 3_000_000]:
            alone(steps, entities, arguments.steps, arguments.reals)
        return
    if arguments.what == "sharded":
        for entities in arguments.entities or [100_000, 1_000_000]:
            for devices in (1, arguments.devices):
                alone(sharded, entities, devices)
        return
    for entities in arguments.entities or [10_000_000]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.keras")
            alone(load_and_answer, path, *alone(train_and_save, entities, arguments.steps, path))


if __name__ == "__main__":
    main()
