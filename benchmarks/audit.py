"""How many planted errors `audit` finds.

Usage: python -m benchmarks.audit DATA... [--seeds 1 2 3] [--replace]

Wrong facts are added to all of a graph's facts, 2% as many: each is a random fact with the head or
the tail of another fact of its relation. The figure is their share of as many worst facts. With
`--replace`, each takes the place of the fact that it was made from, and `restored` is the share of
those found for which the audit proposes the original.
"""

import argparse
import time

import numpy as np

import kgfit

SHARE = 0.02

Fact = tuple[str, str, str]


def planted(facts: list[Fact], seed: int) -> dict[Fact, Fact]:
    """Each wrong fact, and the one that it was made from."""
    random, known, wrong = np.random.default_rng(seed), set(facts), {}
    by_relation: dict[str, list[Fact]] = {}
    for fact in facts:
        by_relation.setdefault(fact[1], []).append(fact)
    while len(wrong) < round(SHARE * len(facts)):
        head, relation, tail = original = facts[random.integers(len(facts))]
        donor = by_relation[relation][random.integers(len(by_relation[relation]))]
        fact = (donor[0], relation, tail) if random.random() < 0.5 else (head, relation, donor[2])
        if fact not in known and fact[0] != fact[2]:
            wrong[fact] = original
    return wrong


def measured(name: str, seed: int, replace: bool) -> dict[str, float]:
    graph = kgfit.datasets.resolve(name)
    splits = graph.train, graph.valid, graph.test
    facts = sorted({fact for split in splits for fact in split.labels()})
    wrong = planted(facts, seed)
    kept = sorted({*facts, *wrong} - set(wrong.values() if replace else ()))
    damaged, start = kgfit.KnowledgeGraph.from_triplets(kept), time.process_time()
    audit = kgfit.audit(damaged, k=len(wrong))
    figures = {"CPU seconds": time.process_time() - start}
    pairs = zip(audit.labels, audit.replacements, strict=True)
    restored = [wrong[fact] == likelier for fact, likelier in pairs if fact in wrong]
    figures["found"] = len(restored) / len(wrong)
    return figures | ({"restored": float(np.mean(restored))} if replace else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--replace", action="store_true")
    options = parser.parse_args()
    for name in options.data:
        runs = [measured(name, seed, options.replace) for seed in options.seeds]
        for title in runs[0]:
            values = [run[title] for run in runs]
            each = ", ".join(f"{value:.2f}" for value in values)
            print(f"{name}: {title} {np.mean(values):.3f} ({each})", flush=True)


if __name__ == "__main__":
    main()
