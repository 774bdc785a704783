"""The defaults stay as accurate as they were measured to be, on the validation facts."""

import pytest

import kgfit

# The lowest validation MRR of three seeds on Kinship, less about 0.03.
KINSHIP = {
    "complex": 0.83,
    "conve": 0.78,
    "mure": 0.62,
    "pairre": 0.64,
    "quate": 0.82,
    "rescal": 0.79,
    "simple": 0.83,
    "transh": 0.24,
    "tucker": 0.82,
}


@pytest.fixture
def load(shared, monkeypatch):
    monkeypatch.setenv("KGFIT_OFFLINE_DIR", str(shared / "data"))
    return kgfit.datasets.load


@pytest.mark.parametrize(("name", "least"), KINSHIP.items())
def test_a_bare_compile_learns_kinship(name, least, load):
    graph = load("kinship")
    model = kgfit.models.MODELS[name].from_graph(graph, seed=0)
    model.compile()
    model.fit(graph.train, verbose=0)
    assert model.rank(graph.valid).metrics()["mrr"] > least


@pytest.mark.slow
def test_the_graph_alone_completes_umls(load):
    graph = load("umls")
    model, _ = kgfit.workflow.train(graph, kgfit.workflow.Plan("paths"))
    assert model.rank(graph.valid).metrics()["mrr"] > 0.95
