"""A predictor that is opened from a file: what it imports, and where it may run."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlencode
from wsgiref.simple_server import make_server

import numpy as np
import pytest

import kgfit
from examples import serve


@pytest.fixture(scope="module")
def saved(build, graph, tmp_path_factory):
    """A calibrated model, and its file."""
    model, path = build("complex"), tmp_path_factory.mktemp("predictor") / "model.keras"
    model.calibrate(graph.valid[:2]).save(path)
    return model, path


def run(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.check_output(command, text=True, timeout=120)


@pytest.mark.parametrize("name", kgfit.models.MODELS)
def test_it_answers_as_the_backend_does(name, loaded, graph, tmp_path):
    model = loaded(name)
    model.save(tmp_path / "model.keras")
    predictor = kgfit.load_predictor(tmp_path / "model.keras")
    # So many queries go to the backend, and not to the model's own NumPy.
    head, relation, tail = np.tile(graph.train, (2, 1)).T
    for method, query in (("predict_tails", (head, relation)), ("predict_heads", (relation, tail))):
        ours, theirs = (getattr(source, method)(*query) for source in (predictor, model))
        assert ours.labels == theirs.labels and ours.known == theirs.known
        np.testing.assert_allclose(*(np.concatenate(a.scores) for a in (ours, theirs)), 1e-4, 1e-5)
        one = getattr(predictor, method)(query[0][0], query[1][0])
        assert one.labels == theirs.labels[0]


def test_the_commands_import_nothing_slow(saved):
    program = """
import sys
from kgfit.cli import main
path = sys.argv[1]
assert not main(["predict", path, "Person 4", "visits"])
assert not main(["predict", path, "p4", "visits", "c0", "--json"])
assert not main(["similar", path, "p4"])
print(*sys.modules)
"""
    modules = set(run(program, saved[1]).splitlines()[-1].split())
    assert "kgfit.inference.predictor" in modules
    assert not modules & {"keras", "jax", "pandas", "scipy", "h5py", "pyarrow.parquet"}


def test_threads_share_one_from_its_first_query(saved):
    model, predictor = saved[0], kgfit.load_predictor(saved[1])

    def ask(source, number):
        person = f"Person {number % 12}"
        lists = (
            source.predict_tails(person, "visits", candidates="role" if number % 2 else None),
            source.predict_heads("p", [person, "p4"], k=1 + number % 5),
            source.most_similar(person),
        )
        return [(answers.labels, answers.probabilities) for answers in lists]

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(ask, [predictor] * 60, range(60)))
    assert found == [ask(model, number) for number in range(60)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork.")
def test_forked_workers_answer_after_the_parent_has(tmp_path):
    # Large enough for BLAS and Arrow to have started their threads before the fork.
    facts = np.random.default_rng(0).integers([3000, 2, 3000], size=(6000, 3))
    graph = kgfit.KnowledgeGraph.from_ids(3000, 2, facts)
    kgfit.DistMult.from_graph(graph, 64, seed=0).save(tmp_path / "model.keras")
    program = """
import multiprocessing, sys
import kgfit
predictor = kgfit.load_predictor(sys.argv[1])
heads = predictor.graph.train[:600].labels()

def ask(part):
    return predictor.predict_tails([head for head, _, _ in heads[part::2]], "0").ids

expected = [ask(0), ask(1)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(ask, [0, 1]) == expected)
"""
    assert run(program, tmp_path / "model.keras") == "True\n"


def test_it_outlasts_a_new_file_under_its_name(saved, build, tmp_path):
    saved[0].save(path := tmp_path / "model.keras")
    predictor = kgfit.load_predictor(path)
    build("transe").save(path)
    assert predictor.discover(k=3).labels == saved[0].discover(k=3).labels


def test_the_web_endpoint_answers_and_keeps_text_as_text(saved):
    def get(path, **query):
        thread = threading.Thread(target=server.handle_request)
        thread.start()
        connection = HTTPConnection(*server.server_address, timeout=30)
        connection.request("GET", f"{path}?{urlencode(query)}")
        response = connection.getresponse()
        body = json.load(response)
        thread.join()
        assert response.headers["Content-Type"] == "application/json"
        return response.status, body

    with make_server("127.0.0.1", 0, serve.application(saved[1])) as server:
        status, body = get("/tails", head="Person 4", relation="visits", k=1)
        assert (status, body["known"]) == (200, ["c1"])
        assert body["tails"] == saved[0].predict_tails("p4", "visits", 1).labels
        status, body = get("/tails", head="<b>Zoë</b>", relation="visits")
        assert (status, body) == (400, {"error": "Unknown entity '<b>Zoë</b>'."})
        assert get("/tails", head="p4", relation="visits", k=10**9)[0] == 400
        assert get("/")[0] == 404
