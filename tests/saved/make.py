"""Writes a small model of each class, and its scores, which later versions must reproduce.

A file that is here already is kept: once released, it stands for the files that users have.

    KERAS_BACKEND=jax python tests/saved/make.py
"""

import json
from pathlib import Path

import kgfit

HERE = Path(__file__).parent
TRAIN = [
    ("NA", "borders", "007"),
    ("007", "borders", "東京"),
    ("東京", "likes", "two\nlines"),
    ("two\nlines", "likes", "NA"),
]
VALID, TEST = [("NA", "likes", "東京")], [("007", "borders", "two\nlines")]


def main():
    graph = kgfit.KnowledgeGraph.from_triplets(TRAIN, VALID, TEST)
    record = HERE / "scores.json"
    scores = json.loads(record.read_text("utf-8")) if record.exists() else {}
    facts = scores.setdefault("facts", TRAIN + VALID + TEST)
    for name, kind in kgfit.models.MODELS.items():
        if not (path := HERE / f"{name}.keras").exists():
            model = kind.from_graph(graph, hidden_channels=4, seed=0)
            model.compile()
            model.fit(graph.train, epochs=10, validation_data=graph.valid, verbose=0)
            model.save(path)
            scores[name] = model.predict(facts).tolist()
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in scores.items())
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
