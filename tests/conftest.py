"""The environment of the whole suite, and a tiny graph with models trained on it."""

import functools
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ.setdefault("KERAS_BACKEND", "jax")
os.environ.setdefault("JAX_PLATFORMS", "cpu")
# Compiling takes most of the suite's time, and many tests compile the same program.
CACHE = Path(__file__).parents[1] / ".pytest_cache" / "jax"
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CACHE))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


#: The models that the default run puts through every shared test.
ALWAYS_TESTED = {"transe", "rotate", "distmult", "complex", "rgcn"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For any other built-in model, a test is slow unless it is marked `every_model`."""
    models = getattr(sys.modules.get("kgfit.models"), "MODELS", {})
    others = {name: kind for name, kind in models.items() if name not in ALWAYS_TESTED}
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        given = {value for value in values if isinstance(value, str | type)}
        if given & {*others, *others.values()} and not item.get_closest_marker("every_model"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def tiny():
    """20 people `p0` to `p19` in 4 teams, with 3 relations: 88 facts to train on, 6 and 6 more."""
    import kgfit

    people = range(20)
    facts = [(f"p{a}", "with", f"p{b}") for a in people for b in people if 0 < (b - a) % 20 <= 16]
    facts = [fact for fact in facts if int(fact[0][1:]) % 4 == int(fact[2][1:]) % 4]
    facts += [(f"p{a}", "leads", f"p{a + 1}") for a in range(0, 20, 2)]
    facts += [(f"p{a}", "helps", f"p{(a + 5) % 20}") for a in range(1, 20, 2)]
    facts = [facts[row] for row in np.random.default_rng(0).permutation(len(facts))]
    return kgfit.KnowledgeGraph.from_triplets(facts[12:], valid=facts[:6], test=facts[6:12])


@pytest.fixture(scope="session")
def trained(tiny):
    """`trained("complex")` is that model, fitted on `tiny` once for all tests: do not change it."""
    import kgfit

    @functools.cache
    def model_named(name):
        model = kgfit.models.MODELS[name].from_graph(tiny, hidden_channels=8, seed=0)
        model.compile()
        model.fit(tiny.train, epochs=30, verbose=0)
        return model

    return model_named


@pytest.fixture(scope="session")
def graph():
    from tests.family import family

    return family()


@pytest.fixture(scope="session")
def build(graph):
    """`build(name)` is a new model of `graph`, whose scores are far enough apart to order."""
    from tests import oracles
    from tests.family import KINDS

    def built(name, **options):
        model = KINDS[name].from_graph(graph, hidden_channels=4, seed=0, **options)
        model.predict(graph.train[:1])
        return oracles.randomized(model, spread=0.7)

    return built


@pytest.fixture(scope="session")
def loaded(build, tmp_path_factory):
    """`loaded(name)` is that model from its saved file alone. It is shared: do not change it."""
    import kgfit

    @functools.cache
    def load(name):
        path = tmp_path_factory.mktemp("models") / f"{name}.keras"
        build(name).save(path)
        return kgfit.load(path)

    return load


@pytest.fixture(scope="session")
def shared():
    """The folder of datasets and reference files beside the checkout; skips without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("There is no ../shared.")
    return folder


@pytest.fixture(scope="session")
def reranked():
    """A ComplEx of the countries and its second stage, made once: do not change it."""
    import kgfit

    graph = kgfit.datasets.load("countries")
    model = kgfit.ComplEx.from_graph(graph, hidden_channels=32, seed=0)
    model.compile()
    model.fit(graph.train, epochs=15, verbose=0)
    return model.fit_reranker()
