"""Wrote the files here, and what they answered, with kgfit 0.1.0. No later version can redo that.

KERAS_BACKEND=jax python tests/saved/format_1/make.py
"""

import json
from pathlib import Path

import kgfit

HERE = Path(__file__).parent
FACTS = [("p0", "knows", "p3"), ("p1", "visits", "c0"), ("p2", "visits", "c1")]


def family():
    """10 people and 3 cities. `Zed` is only in a test fact."""
    train = [(f"p{a}", "knows", f"p{(a + step) % 10}") for a in range(10) for step in (1, 2)]
    train += [(f"p{a}", "visits", f"c{a % 3}") for a in range(10)] + [("c0", "borders", "c0")]
    valid = [(f"p{a}", "knows", f"p{a + 4}") for a in range(6)]
    test = [("p9", "visits", "c1"), ("p8", "knows", "p1"), ("Zed", "visits", "c1")]
    names = [(f"p{a}", f"Person {a}", "person") for a in range(10)]
    names += [(f"c{a}", f"City {a}", "city") for a in range(3)]
    return kgfit.KnowledgeGraph.from_triplets(train, valid, test).with_names(names)


def answers(source):
    """What a model, or a predictor, says."""
    lists = {
        "tails": source.predict_tails("Person 0", "visits"),
        "others": source.predict_tails("p0", "knows", k=20),
        "heads": source.predict_heads("borders", "c1"),
        "relations": source.predict_relations("p0", "p5"),
        "similar": source.most_similar("p0", k=3),
    }
    said = {
        name: dict(zip(found.names, found.scores, strict=True)) for name, found in lists.items()
    }
    said["scores"] = source.predict(FACTS).tolist()
    said["probabilities"] = source.predict_proba(FACTS).tolist() if source.is_calibrated else []
    return said


def models(graph):
    def fitted(model):
        model.compile()
        model.fit(graph.train, epochs=20, verbose=0)
        return model

    frozen = kgfit.TransE.from_graph(graph, 4, seed=0)
    frozen.set_embeddings({"p0": [1.0, 2.0, 3.0, 4.0]}, frozen=True)
    calibrated = fitted(frozen).calibrate(graph.valid)
    plan = kgfit.workflow.Plan("rotate", {"hidden_channels": 4}, {"epochs": 3}, refit=True)
    return {
        "calibrated_frozen": calibrated,
        "refitted": kgfit.workflow.train(graph, plan)[0],
        "shared": calibrated.for_sharing(),
        "shared_extended": calibrated.for_sharing().extend(
            [("Ada", "knows", "p1"), ("Ada", "likes", "c2")]
        ),
    }


def main():
    graph, said = family(), {}
    graph.write(HERE / "graph")
    for name, model in models(graph).items():
        model.save(HERE / f"{name}.keras", include_optimizer=name == "calibrated_frozen")
        said[name] = answers(model)
    said["assessment"] = kgfit.workflow.assess(kgfit.load(HERE / "refitted.keras"))["model"]
    (HERE / "answers.json").write_text(json.dumps(said, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
