import zipfile

import numpy as np
import pytest

import kgfit
from tests.family import KINDS


@pytest.mark.parametrize("name", KINDS)
def test_a_shared_model_answers_alike_and_holds_no_facts(name, loaded, tmp_path):
    model = loaded(name)
    model.for_sharing().save(tmp_path / "shared.keras")
    with zipfile.ZipFile(tmp_path / "shared.keras") as archive:
        arrays = [path for path in archive.namelist() if path.endswith((".parquet", ".npy"))]
    assert not len(kgfit.load_predictor(tmp_path / "shared.keras").index.known)
    assert sorted(name for name in arrays if not name.startswith(("assets/record/", "index/"))) == [
        "assets/graph/entity.parquet",
        "assets/graph/relation.parquet",
    ]
    shared = kgfit.load(tmp_path / "shared.keras")
    assert type(shared) is (kgfit.DistMult if name == "rgcn" else type(model))
    queries = np.array(["p4", "p4", "p7"]), np.array(["p", "p_inverse", "visits"])
    theirs, ours = shared.predict_tails(*queries, 20), model.predict_tails(*queries, 20, False)
    assert theirs.names == ours.names
    np.testing.assert_allclose(*(np.concatenate(a.scores) for a in (theirs, ours)), atol=1e-5)


def test_sharing_keeps_the_calibration_and_drops_the_optimizer(build, graph):
    model = build("rgcn").calibrate(graph.valid)
    assert not model.for_sharing().is_calibrated  # These probabilities need the facts.
    model.calibrate(graph.valid, [("p0", "father", "p9"), ("p3", "p", "p2")])
    model.compile()
    shared = model.for_sharing()
    assert not shared.compiled
    np.testing.assert_allclose(*(m.predict_proba(graph.test) for m in (shared, model)), atol=1e-4)


def test_a_model_that_needs_its_facts_is_not_shared(graph):
    class Scaled(kgfit.DistMult):
        def encode(self, training=False, hidden=None, seed=None):
            return self.node_emb.embeddings * self.knowledge.degrees[:, None].astype("float32")

    with pytest.raises(ValueError, match="differently without its facts"):
        Scaled.from_graph(graph, 2, seed=0).for_sharing()
