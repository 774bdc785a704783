"""What the second stage gains, and what it costs.

Usage:
    python -m benchmarks.evidence rerank MODEL...          # trained without a second stage
    python -m benchmarks.evidence unseen FOLDER...         # GraIL's `X`, beside `X_ind`; or ILPC's
    python -m benchmarks.evidence latency MODEL...         # trained with one
    python -m benchmarks.evidence scale ENTITIES [EPOCHS]  # a random graph with hubs

Each line gives wall and processor seconds, as a busy machine moves the latter less.
"""

import argparse
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kgfit
from benchmarks.harness import peak_gigabytes, reset_peak
from benchmarks.scale import random_graph


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    reset_peak()
    wall, processor = time.perf_counter(), time.process_time()
    yield
    seconds = f"{time.perf_counter() - wall:7.1f} s{time.process_time() - processor:7.1f} s"
    print(f"  {name:<16}{seconds}{peak_gigabytes():6.2f} GB", flush=True)


def report(model: kgfit.KGEModel, facts: kgfit.Triplets) -> None:
    with timed("rank"):
        metrics = model.evaluate(facts, verbose=0, return_dict=True)
    print("  " + ", ".join(f"{name} {value:.4f}" for name, value in metrics.items()), flush=True)


def rerank(path: Path, out: Path | None) -> None:
    model = kgfit.load(path)
    with timed("fit"):
        model.fit_reranker()
    print(f"  {model.reranker.verdict}")
    report(model, model.graph.test)
    if out:
        model.save(out / path.name)


def unseen(folder: Path) -> None:
    """Trains on one graph, and ranks the held-out facts of another with other entities."""
    read = kgfit.KnowledgeGraph.from_triplets
    if (folder / "inference.txt").exists():
        graph = read(folder / "train.txt")
        other = read(*(folder / f"inference{end}.txt" for end in ("", "_validation", "_test")))
    else:
        graph = read(folder / "train.txt", folder / "valid.txt")
        names = ("train.txt", "valid.txt", "test.txt")
        train, *held_out = (folder.with_name(f"{folder.name}_ind") / name for name in names)
        rows = [line.split() for path in held_out for line in path.read_text().splitlines()]
        other = read([line.split() for line in train.read_text().splitlines()], test=rows)
    model = kgfit.PathRanker.from_graph(graph, seed=0)
    with timed("fit"):
        model.fit(graph.train, validation_data=graph.valid, verbose=0)
    moved = model.for_graph(other)
    report(moved, moved.graph.test)


def latency(path: Path) -> None:
    """Warm queries for random facts from either end, and for the entities with the most facts."""
    predictor = kgfit.load_predictor(path)
    facts = predictor.graph.train
    ends = np.asarray(facts)[:, ::2]
    busiest = np.argsort(-np.bincount(ends.ravel())[ends].max(axis=1))[:20_000:200]
    drawn = np.random.default_rng(0).integers(len(facts), size=400)
    times = []
    for head, relation, tail in facts[np.append(drawn, busiest)].labels():
        for ask, query in (
            (predictor.predict_tails, (head, relation)),
            (predictor.predict_heads, (relation, tail)),
        ):
            start = time.process_time()
            ask(*query, k=10)
            times.append(1000 * (time.process_time() - start))
    warm = times[10:]
    print(f"  median {np.median(warm):.1f} ms, worst {max(warm):.1f} ms of processor time")


def scale(entities: int, epochs: int) -> None:
    drawn = random_graph(entities)
    valid, test = np.split(np.asarray(drawn.test), 2)
    sizes = drawn.num_nodes, drawn.num_relations
    graph = kgfit.KnowledgeGraph.from_ids(
        *sizes, train=np.asarray(drawn.train), valid=valid, test=test
    )
    model = kgfit.ComplEx.from_graph(graph, seed=0)
    model.compile()
    with timed("embedding"):
        model.fit(graph.train, epochs=epochs, verbose=0)
    with timed("second stage"):
        model.fit_reranker()
    print(f"  {model.reranker.verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("rerank", "unseen", "latency", "scale"))
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--out", type=Path, help="a folder for the reranked models")
    options = parser.parse_args()
    if options.task == "scale":
        entities, epochs, *_ = *map(int, options.arguments), 1
        scale(entities, epochs)
        return
    for path in map(Path, options.arguments):
        print(path.name)
        if options.task == "rerank":
            rerank(path, options.out)
        else:
            {"unseen": unseen, "latency": latency}[options.task](path)


if __name__ == "__main__":
    main()
