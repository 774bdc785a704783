"""The benchmarks' arithmetic, and that kgfit's own contender runs. Nothing here judges a time."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import kgfit
from benchmarks import figures, harness, inputs, race, tables
from benchmarks.cases import SECTIONS, Case
from benchmarks.graphs import Graph
from benchmarks.results import Results
from benchmarks.runner import ROOT

MACHINE = {"processor": "Abacus", "cores": 1, "device": "cpu", "product": 1e11, "copy": 1e10}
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


def test_the_lead_is_over_the_fastest_peer_and_a_miss_is_bold(results):
    for name, rate in {"kgfit": 500, "geometric": 200, "pykeen": 50}.items():
        results.add(row("classic", name, rate))
    results.add(row("classic", "ampligraph", problem="missing"))
    cells = "500 ±10%, 1.0 GB | 200 ±10%, 1.0 GB | 50 ±10%, 1.0 GB | missing | 2.5× |"
    assert cells in tables.section(results, "classic")
    assert "| 3× | 5× | **2.5×** |" in tables.summary(results)


def test_shares_count_the_operations_of_the_products(results):
    results.add(row("shared", "kgfit", 50_000))  # 6 × 100,000 queries × 513 × 200 reals
    results.add(row("ranking", "kgfit", 10_000))  # 2 × 10,000 queries × 14,541 × 200 reals
    assert "| 61.6% |" in tables.section(results, "shared")
    assert "| 58.2% |" in tables.section(results, "ranking")


def test_a_peer_gets_the_benefit_of_the_time_between_its_checks(results):
    results.add(row("target", "kgfit", curve=[(10, 0.3), (20, 0.34)], reached=True))
    results.add(row("target", "pykeen", curve=[(60, 0.32), (80, 0.34)], reached=True))
    assert tables.section(results, "target").endswith("| 3× |")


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
        for number, name in enumerate(SECTIONS):
            results.add(row(name, "kgfit", rate + number))
        results.add(row("classic", "pykeen", 10))
        report.write(results, page)
    text = page.read_text(encoding="utf-8")
    assert all(tables.section(results, name) in text for name in SECTIONS)
    assert "111 ±" not in text
    assert "(page.png)" in text
    assert (tmp_path / "page.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The suite reads memory from /proc.")
def test_kgfit_runs_the_sections(tmp_path):
    sections, saved = [name for name in SECTIONS if name != "backends"], tmp_path / "results.json"
    command = [sys.executable, "-m", "benchmarks", *sections, "--results", saved]
    command += ["--contender", "kgfit", "--model", "ComplEx", "RGCN", "--graph", "countries"]
    command += ["--channels", "10", "--size", "64", "--mrr", "0.01", "--seconds", "0.01"]
    subprocess.run(command, cwd=ROOT, check=True)
    rows = json.loads(saved.read_text())
    assert [(row["section"], row.get("cause")) for row in rows] == [(s, None) for s in sections]
    assert all(figures.rate(row) > 0 for row in rows)
