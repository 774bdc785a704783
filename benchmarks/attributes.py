"""What attributes gain, and what they cost.

Usage:
    python -m benchmarks.attributes gain MODEL FILE...    # a model of `kgfit train` without any
    python -m benchmarks.attributes noise MODEL...        # the same, with columns of noise
    python -m benchmarks.attributes unseen GRAPH FILE...  # a tenth of the entities lose their facts
    python -m benchmarks.attributes scale ENTITIES        # a random graph with hubs
"""

import argparse
from dataclasses import replace

import numpy as np

import kgfit
from benchmarks.evidence import timed
from benchmarks.scale import random_graph
from kgfit.data.attributes.columns import Attributes
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.predictor import Predictor
from kgfit.inference.ranks import Ranking
from kgfit.models.attributes import AttributeFitting

MOST_RANKED = 5000


def fitted(plain: Predictor, attributes: Attributes) -> Predictor:
    """The predictor with attributes. Its embedding and its second stage stay as they are."""
    with timed("attributes"):
        fitting = AttributeFitting(plain.index.knowledge, attributes, 0, lambda *_: None)
        first_stage, valid = EmbeddingStage(plain.embedding), np.asarray(plain.graph.valid)
        stage = fitting.fit(plain.second_stage(), first_stage, valid)
    print(f"  {stage.attributes.verdict}", flush=True)
    return Predictor(plain.embedding, plain.index, replace(plain.fitted, second_stage=stage))


def compare(plain: Predictor, attributes: Attributes) -> None:
    facts = np.random.default_rng(0).permutation(np.asarray(plain.graph.test))[:MOST_RANKED]
    ranking = Ranking.checked(plain.index.knowledge, facts, "both", True)
    without, gained = (1 / it.rank(ranking).values for it in (plain, fitted(plain, attributes)))
    print(f"  MRR {without.mean():.4f} to {gained.mean():.4f} on {len(facts):,} test facts")


def described(graph: kgfit.KnowledgeGraph, files: list[str]) -> kgfit.KnowledgeGraph:
    for file in files:
        graph = graph.with_attributes(file)
    return graph


def random_columns(graph: kgfit.KnowledgeGraph, with_text: bool) -> Attributes:
    """Four columns of numbers and two of categories, and perhaps one of random words."""
    random, size = np.random.default_rng(0), graph.num_nodes
    table = {"id": list(graph.entities)} | {name: random.normal(size=size) for name in "abcd"}
    table |= {
        f"kind {n}": np.char.add("k", random.integers(n, size=size).astype(str)) for n in (3, 12)
    }
    if with_text:
        words = ["".join(word) for word in random.choice(list("abcdefghij"), (500, 5))]
        table["about"] = [" ".join(text) for text in random.choice(words, (size, 8))]
    return graph.with_attributes(table, encoder="words").attributes


def gain(path: str, *files: str) -> None:
    plain = kgfit.load_predictor(path)
    attributes, columns = described(plain.graph, list(files)).attributes, []
    for column in attributes.columns:  # Without the entities that the model has no row for.
        if count := int(column.ids.searchsorted(plain.graph.num_nodes)):
            columns.append(replace(column, ids=column.ids[:count], values=column.values[:count]))
    compare(plain, replace(attributes, columns=tuple(columns)))


def noise(*paths: str) -> None:
    for path in paths:
        print(path)
        plain = kgfit.load_predictor(path)
        compare(plain, random_columns(plain.graph, with_text=True))


def unseen(name: str, *files: str) -> None:
    """Trains without the facts of a tenth of the entities, and ranks those among all entities."""
    whole, random = kgfit.datasets.load(name), np.random.default_rng(0)
    is_removed = random.random(whole.num_nodes) < 0.1
    parts = [np.asarray(part) for part in (whole.train, whole.valid, whole.test)]
    facts, splits = np.vstack(parts), np.repeat([0, 1, 2], [len(part) for part in parts])
    is_theirs = is_removed[facts[:, ::2]].any(axis=1)
    splits[is_theirs] = 2
    labels = (whole.encode(facts[splits == split]).labels() for split in range(3))
    graph = described(kgfit.KnowledgeGraph.from_triplets(*labels), list(files))
    model = kgfit.PathRanker.from_graph(graph, seed=0)
    model.fit(graph.train, validation_data=graph.valid, verbose=0)
    print(f"  {model.predictor.fitted.verdict}", flush=True)
    ranked = whole.encode(random.permutation(facts[is_theirs])[:MOST_RANKED]).labels()
    mrr = model.evaluate(ranked, verbose=0, return_dict=True)["mrr"]
    print(f"  MRR {mrr:.4f} on {len(ranked):,} of their {is_theirs.sum():,} facts")


def scale(entities: str) -> None:
    """The time that numbers and categories add. `benchmarks.evidence scale` has that of the rest.

    So the embedding has only one step, and the rules and their network come from a small graph.
    """
    drawn, small = random_graph(int(entities)), random_graph(2000)
    sizes = drawn.num_nodes, drawn.num_relations
    graph = kgfit.KnowledgeGraph.from_ids(*sizes, np.asarray(drawn.train), np.asarray(drawn.test))
    model = kgfit.ComplEx.from_graph(graph, seed=0)
    model.compile()
    model.fit(graph.train, epochs=1, steps_per_epoch=1, verbose=0)
    ranker = kgfit.PathRanker.from_graph(small, seed=0)
    ranker.fit(small.train, verbose=0)
    with timed("table"):
        attributes = random_columns(graph, with_text=False)
    first = model.predictor
    fitted(Predictor(first.embedding, first.index, ranker.predictor.fitted), attributes)


def main() -> None:
    tasks = {task.__name__: task for task in (gain, noise, unseen, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    tasks[options.task](*options.arguments)


if __name__ == "__main__":
    main()
