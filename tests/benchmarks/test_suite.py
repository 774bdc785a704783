"""The benchmarks' arithmetic, and that kgfit's own contender runs. Nothing here judges a time."""

import json
import math
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import kgfit
from benchmarks import figures, harness, inputs, race, tables
from benchmarks.__main__ import main
from benchmarks.cases import PAGE, SECTIONS, Case
from benchmarks.contenders import kgfit as ours
from benchmarks.graphs import Graph
from benchmarks.results import Results
from benchmarks.runner import ROOT, Runner

MACHINE = {"processor": "Abacus", "cores": 1, "device": "cpu", "product": 1e11}
CASE = Case("fb15k-237", "ComplEx", 100, 1024)


@pytest.fixture
def clock(monkeypatch):
    """A list whose sum is the time."""
    passed = []
    for module in (harness, race):
        monkeypatch.setattr(module, "perf_counter", lambda: sum(passed))
    return passed


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path / "results.json")


def row(section, contender, rate=None, **fields):
    if rate:
        fields["rate"] = harness.spread([0.9 * rate, rate, 1.1 * rate])
    shared = {"case": CASE, "machine": MACHINE, "peak": 1.0, "num_nodes": 14541, "distinct": 1.0}
    return {"section": section, "contender": contender, **shared, **fields}


def test_set_up_and_compiling_are_not_in_the_rate(clock):
    def loop(tick):
        clock.append(100)
        tick(0)
        clock.append(3)
        harness.repeat(lambda: clock.append(0.5), 20, tick)

    result = harness.measure(loop, seconds=2)
    assert result == {"rate": {"median": 40, "low": 40, "high": 40, "samples": 4}, "compile": 3}


@pytest.mark.parametrize(
    ("limit", "seconds", "reached"), [(50, [2, 4, 6], True), (3, [2, 3], False)]
)
def test_a_race_leaves_out_evaluation_and_stops_at_the_limit(clock, limit, seconds, reached):
    def learn(check):
        for step in range(1, 100):
            clock.append(1)
            check(lambda step=step: clock.append(1000) or step / 10)

    result = race.race(learn, target=0.5, limit=limit, every=2)
    assert [time for time, _ in result["curve"]] == seconds
    assert result["reached"] is reached


@pytest.mark.parametrize("reciprocal", [False, True])
def test_peers_are_ranked_as_kgfit_ranks(tmp_path, reciprocal):
    graph = kgfit.datasets.load("countries")
    model = kgfit.ComplEx.from_graph(graph, 4, reciprocal=reciprocal, seed=0)
    parts = (np.split(layer.get_weights()[0], 2, 1) for layer in (model.node_emb, model.rel_emb))
    nodes, relations = (real + 1j * imaginary for real, imaginary in parts)
    arrays = Graph.load(inputs.prepare(CASE._replace(data="countries"), tmp_path))
    mrr = race.complex_mrr(arrays, nodes, *np.split(relations, 1 + reciprocal))
    assert mrr == pytest.approx(model.evaluate(graph.test, verbose=0)[0], rel=1e-4)


def test_the_generated_graph_is_skewed_and_trains_every_entity():
    head, _, tail = np.asarray(inputs.skewed_graph(10_000).train).T
    assert len(np.unique(head)) == 10_000
    assert np.sort(np.bincount(tail))[-100:].sum() / len(tail) == pytest.approx(0.2, abs=0.03)


def test_the_lead_is_over_the_fastest_peer(results):
    for name, rate in {"kgfit": 500, "kgfit-torch": 100, "geometric": 200, "pykeen": 50}.items():
        results.add(row("classic", name, rate))
    results.add(row("classic", "ampligraph", problem="missing"))
    cells = "500 ±10% | 100 ±10% | 200 ±10% | 50 ±10% | missing | 2.5× | 0.5× |"
    assert cells in tables.section(results, "classic")


def test_shares_count_the_operations_of_the_products(results):
    results.add(row("shared", "kgfit", 50_000))  # 6 × 100,000 queries × 513 × 200 reals
    results.add(row("ranking", "kgfit", 10_000))  # 2 × 10,000 queries × 14,541 × 200 reals
    assert "| 61.6% |" in tables.section(results, "shared")
    assert "| 58.2% |" in tables.section(results, "ranking")


def test_a_peer_gets_the_benefit_of_the_time_between_its_checks(results):
    results.add(row("race", "kgfit", curve=[(10, 0.3), (20, 0.34)], reached=True))
    results.add(row("race", "pykeen", curve=[(60, 0.32), (80, 0.34)], reached=True))
    assert tables.section(results, "race").endswith("| 3× |")


def test_runs_merge_and_a_missing_peer_keeps_its_measurement(results):
    results.add(row("classic", "kgfit", 1))
    results.add(row("classic", "pykeen", 2))
    later = Results(results.path)
    later.add(row("classic", "kgfit", 3))
    later.add(row("classic", "pykeen", problem="missing"))
    rows = Results(results.path).of("classic")[CASE]
    assert {name: row["rate"]["median"] for name, row in rows.items()} == {"kgfit": 3, "pykeen": 2}


def test_the_page_gets_each_table_once_and_a_plot(results, tmp_path):
    report = pytest.importorskip("benchmarks.report", exc_type=ModuleNotFoundError)
    page = shutil.copy(ROOT / "docs/benchmarks.md", tmp_path / "page.md")
    for rate in (111, 777):
        for number, name in enumerate(PAGE):
            results.add(row(name, "kgfit", rate + number))
        results.add(row("classic", "pykeen", 10))
        report.write(results, page)
    text = page.read_text(encoding="utf-8")
    assert all(tables.section(results, name) in text for name in PAGE)
    assert "111 ±" not in text
    assert "(page.png)" in text
    assert (tmp_path / "page.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_for_the_page_keeps_no_earlier_row(results, tmp_path, monkeypatch):
    def run(runner, section, contenders, cases):
        runner.results.add(row(section, "kgfit", 777))

    written = []
    report = SimpleNamespace(write=lambda results, page: written.extend(results.rows.values()))
    monkeypatch.setitem(sys.modules, "benchmarks.report", report)
    monkeypatch.setattr(Runner, "run", run)
    monkeypatch.setattr(sys, "argv", ["benchmarks", "page", "--results", str(results.path)])
    results.add(row("classic", "pykeen", 1))
    main()
    assert [(each["section"], each["contender"]) for each in written] == [
        (s, "kgfit") for s in PAGE
    ]
    assert len(Results(results.path).rows) == len(PAGE)


def test_the_page_shows_the_sections_of_its_run_and_no_other():
    text = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"<!-- table: (\w+)", text)) == sorted([*PAGE, "machine", "plot"])


@pytest.mark.slow
@pytest.mark.parametrize("case", PAGE["models_shared"].cases, ids=lambda case: case.model)
def test_pykeen_trains_as_many_weights_as_kgfit(case):
    theirs = pytest.importorskip("benchmarks.contenders.pykeen", exc_type=ModuleNotFoundError)
    facts, case = np.array([[0, 0, 1], [1, 1, 2]]), case._replace(channels=16)
    graph = Graph(3, 2, facts, facts[:0], facts[:0])
    peer = theirs._model(case, theirs._facts(graph, inverses=True))
    count = sum(math.prod(each.shape) for each in ours._model(case, graph).trainable_weights)
    # Its convolution and projection have biases, which batch normalization cancels.
    biases = 4 + 16 if case.model == "ConvE" else 0
    assert sum(each.numel() for each in peer.parameters()) == count + biases
    peer.train().score_hrt(theirs.torch.from_numpy(facts))
    assert peer.collect_regularization_term() == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The suite reads memory from /proc.")
def test_kgfit_runs_the_sections(tmp_path):
    # One section for each task.
    sections = [name for name in SECTIONS if name not in ("backends", "race", "models_ranking")]
    saved = tmp_path / "results.json"
    command = [sys.executable, "-m", "benchmarks", *sections, "--results", saved]
    command += ["--contender", "kgfit", "--model", "ComplEx", "MuRE", "RGCN"]
    command += ["--graph", "countries", "--channels", "10", "--size", "64"]
    subprocess.run([*command, "--mrr", "0.01", "--seconds", "0.01"], cwd=ROOT, check=True)
    rows = json.loads(saved.read_text())
    assert [(row["section"], row.get("cause")) for row in rows] == [(s, None) for s in sections]
    assert all(figures.rate(row) > 0 for row in rows)
