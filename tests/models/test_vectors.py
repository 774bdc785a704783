import keras
import numpy as np
import pyarrow.parquet as pq
import pytest

import kgfit


@pytest.mark.backend
@pytest.mark.parametrize("kind", ["distmult", "rgcn"])
def test_embeddings_are_the_vectors_that_are_scored(loaded, kind):
    model = loaded(kind)
    head, tail = model.embeddings(["Person 4", "c1"])
    score = (head * model.embeddings("visits", "relation") * tail).sum()
    assert model.predict([("p4", "visits", "c1")]) == pytest.approx([score], abs=1e-5)
    assert model.embeddings(kind="relation").shape == (model.num_relations, 4)


@pytest.mark.long
@pytest.mark.backend
@pytest.mark.parametrize("negatives", [2, "all"])
def test_frozen_rows_outlast_saving_and_weight_decay(build, graph, tmp_path, negatives):
    model = build("complex")
    given = np.arange(8).reshape(2, 4) * (0.1 + 0.2j)
    model.set_embeddings(given, ["p4", "p5"], frozen=True)
    model.set_embeddings({"p": np.ones(8)}, kind="relation", frozen=True)
    model.set_embeddings({"p5": np.ones(8)})
    model.save(tmp_path / "model.keras")
    model = kgfit.load(tmp_path / "model.keras")
    before = model.embeddings(), model.embeddings(kind="relation")
    np.testing.assert_allclose(model.embeddings("p4"), [0, 0.1, 0.2, 0.3, 0, 0.2, 0.4, 0.6], 1e-6)
    model.compile(keras.optimizers.AdamW(0.1, weight_decay=0.1), negatives=negatives)
    model.fit(graph.train, batch_size=2, epochs=1, verbose=0)
    for kind, labels, old in zip(
        ("entity", "relation"), (graph.entities, graph.relations), before, strict=True
    ):
        is_same = (model.embeddings(kind=kind) == old).all(axis=1)
        assert set(labels.take(np.flatnonzero(is_same))) - {"Zed", "hates"} in ({"p4"}, {"p"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)), ["p0", "p1"]), r"shape \(2, 4\)"),
        (({"p0": [1, 1, 1, 1], "p1": [0, 0, np.nan, 0]},), "NaN or infinity for the entity 'p1'"),
        (({"p0": np.ones(4), "Person 0": np.ones(4)},), "two vectors for the entity 'p0'"),
        (({"p0": np.ones(4), "p1": np.ones(3)},), "one length"),
        (({"Persn 0": np.ones(4)},), "Did you mean"),
        ((np.ones(4), "p0", "node"), "`kind` must be"),
    ],
)
def test_bad_vectors_change_nothing(loaded, arguments, message):
    model = loaded("distmult")
    before = model.embeddings()
    with pytest.raises(ValueError, match=message):
        model.set_embeddings(*arguments)
    np.testing.assert_array_equal(model.embeddings(), before)


def test_exports_hold_each_label_with_its_vector(loaded, graph, tmp_path):
    model = loaded("rotate")
    for suffix in ("parquet", "npz", "npy"):
        model.export_embeddings(tmp_path / f"vectors.{suffix}")
    table, arrays = pq.read_table(tmp_path / "vectors.parquet"), np.load(tmp_path / "vectors.npz")
    assert table["label"].to_pylist() == arrays["labels"].tolist() == list(graph.entities)
    assert table["name"].to_pylist() == graph.entities.names.to_pylist()
    assert arrays["labels"][~arrays["trained"]].tolist() == ["Zed"]
    for vectors in (
        table["vector"].to_pylist(),
        arrays["vectors"],
        np.load(tmp_path / "vectors.npy"),
    ):
        np.testing.assert_array_equal(vectors, model.node_emb.get_weights()[0])
    model.export_embeddings(tmp_path / "relations.parquet", "relation")
    relations = pq.read_table(tmp_path / "relations.parquet").to_pydict()
    assert relations["label"] == 2 * list(graph.relations)
    assert relations["inverse"] == [False] * 6 + [True] * 6
    np.testing.assert_array_equal(relations["vector"], model.rel_emb.get_weights()[0])
    with pytest.raises(ValueError, match="must end in"):
        model.export_embeddings(tmp_path / "vectors.csv")
