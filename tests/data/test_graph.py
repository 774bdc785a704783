import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgfit import KnowledgeGraph, Triplets

ROWS = [("NA", "r", "007"), ("007", "s", "東京"), ("東京", "r", "two\nlines"), (" x", "s", "NA")]
COLUMNS = dict(zip(("head", "relation", "tail"), map(list, zip(*ROWS, strict=True)), strict=True))


@pytest.fixture
def graph():
    return KnowledgeGraph.from_triplets(ROWS)


@pytest.mark.parametrize(
    "facts",
    [
        ROWS,
        np.array(ROWS),
        np.array(ROWS, object),
        COLUMNS,
        [dict(zip("spo", row, strict=True)) for row in ROWS],
        pd.DataFrame(ROWS),
        pd.DataFrame(COLUMNS)[["tail", "head", "relation"]].astype("category"),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast(pl.Categorical),
        pa.table(COLUMNS),
    ],
    ids=lambda facts: type(facts).__module__,
)
def test_every_kind_of_table_gives_the_same_facts(facts, graph):
    assert KnowledgeGraph.from_triplets(facts).train.labels() == ROWS
    assert np.array_equal(graph.encode(facts), graph.train)


def test_only_integer_arrays_are_ids():
    graph = KnowledgeGraph.from_triplets([(1, 0, 0), ("x", 0, 1)])
    assert graph.encode(pd.DataFrame([[1, 0, 0]])).labels() == [("1", "0", "0")]
    assert graph.encode(np.array([[1, 0, 0]])).labels() == [("x", "0", "1")]


def test_encode_keeps_order_repeats_and_weights(graph):
    rows = [(*ROWS[2], 0.5), (*ROWS[0], 2), (*ROWS[2], 3)]
    facts = graph.encode(rows, weight=3)
    assert facts.labels() == [row[:3] for row in rows] and facts.weights.tolist() == [0.5, 2, 3]
    assert facts[1:].weights.tolist() == facts[[False, True, True]].weights.tolist() == [2, 3]
    assert len(graph.encode([])) == 0


def test_triplets_of_another_graph_go_through_the_labels(graph):
    other = KnowledgeGraph.from_triplets(ROWS[2:3])
    assert np.array_equal(graph.encode(other.train), graph.train[2:3])
    twin = KnowledgeGraph.from_triplets(ROWS)
    for same in (graph, KnowledgeGraph.from_ids(graph.num_nodes, graph.num_relations)):
        assert np.shares_memory(same.encode(twin.train), twin.train)
    with pytest.raises(ValueError, match="Unknown entity"):
        other.encode(graph.train)


@pytest.mark.parametrize(
    "facts, message",
    [
        (np.array([[0, 0, 5]]), "entity id 5 is out of range"),
        (np.array([[0, -1, 0]]), "relation id -1"),
        (np.array([[2**32, 0, 0]]), "out of range"),
        (np.zeros((2, 3)), "integers"),
        (np.zeros((3, 5), int), "Transpose"),
        (np.zeros(3, int), r"\(n, 3\)"),
        (ROWS[0], "list of rows"),
        ([ROWS[0], ("a", "r")], "Row 2 has 2 cells"),
        ([ROWS[0], ("NA", "r", "nobody"), ROWS[1]], "nobody"),
        ([ROWS[0], (None, None, None)], "row 2: the head is empty"),
        (pd.DataFrame([("NA", "r", 1.0)]), "text or whole numbers"),
        (None, "Expected rows"),
    ],
)
def test_bad_facts_are_refused(graph, facts, message):
    with pytest.raises(ValueError, match=message):
        graph.encode(facts)


@pytest.mark.parametrize("weight", [-1, float("inf"), float("nan"), "heavy"])
def test_bad_weights_are_refused(weight):
    with pytest.raises(ValueError, match=r"finite|numbers|empty"):
        KnowledgeGraph.from_triplets([("a", "r", "b", weight)], weight=3)


def test_nothing_can_be_changed(graph):
    ids = np.array([[0, 0, 1]], np.int32)
    facts = Triplets(graph, ids)
    ids[0, 0] = 1
    assert facts[0].tolist() == [0, 0, 1]
    for twin in (graph, pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)):
        assert twin.train.labels() == ROWS and twin.train.graph is twin
        assert not np.asarray(twin.train).flags.writeable
        with pytest.raises(AttributeError):
            twin.train = facts


def test_repeats_and_overlap_count_once_and_are_reported():
    a, b, c, d = ROWS
    graph = KnowledgeGraph.from_triplets([a] * 5 + [b], [c, d, b], [a, c, ("007", "s", "NA")])
    assert (graph.train.labels(), graph.valid.labels()) == ([a, b], [d])
    assert graph.test.labels() == [c, ("007", "s", "NA")]
    summary = json.loads(json.dumps(graph.summary()))
    assert summary["duplicates"] == 4
    assert summary["overlap_removed"] == {
        "test in train": 1,
        "valid in train": 1,
        "valid in test": 1,
    }
    assert summary["held_out"]["test"] == {
        "in_train": 0,
        "entities_absent_from_train": 1,
        "facts_with_absent_entities": 1,
        "reversed_in_train": 0.5,
    }
    assert "1 test fact also in train" in str(graph) and "50.0%" in str(graph)


def test_with_splits_replaces_only_what_is_given(graph):
    changed = graph.with_splits(test=ROWS[:1])
    assert (changed.train.labels(), changed.test.labels()) == (ROWS, ROWS[:1])
    assert "overlap of 1" in str(changed) and not len(graph.test)


def test_extended_keeps_the_old_ids(graph):
    named = graph.with_names({"007": "Bond"})
    grown = named.extended([("Bond", "t", "new", 2.0), (*ROWS[0], 5.0)], weight=3)
    assert list(grown.entities) == [*graph.entities, "new"] and list(grown.relations)[2] == "t"
    assert grown.train.labels() == [*ROWS, ("007", "t", "new")]
    assert grown.train.weights.tolist() == [1, 1, 1, 1, 2] and "Bond" in grown.entities


def test_write_and_read_keep_everything(tmp_path):
    graph = KnowledgeGraph.from_triplets([(*row, 0.25) for row in ROWS], weight=3)
    graph = graph.with_splits(test=ROWS[:1], valid_false=[("NA", "s", "NA")])
    graph = graph.with_names([("007", "Bond", "spy"), ("r", "knows", None)])
    graph.write(tmp_path)
    for back in (KnowledgeGraph.read(tmp_path), KnowledgeGraph.from_folder(tmp_path)):
        assert back.summary() == graph.summary() and back.train.labels() == ROWS
        assert back.train.weights.tolist() == [0.25] * 4 and back.test.weights is None
        assert back.encode([("NA", "knows", "Bond")]).labels() == ROWS[:1]
    KnowledgeGraph.from_ids(10**9, 2).write(tmp_path)
    assert KnowledgeGraph.read(tmp_path).entities.is_numbered


@pytest.mark.parametrize(
    "name, content",
    [
        ("graph.json", b'{"format_version": 99}'),
        ("graph.json", b"[]"),
        ("train.parquet", b"PAR1"),
        ("train.parquet", {"head": [9] * 4, "relation": [0] * 4, "tail": [0] * 4}),
        ("relation.parquet", {"label": ["r", "r"]}),
        ("relation.parquet", {"label": ["r"]}),
    ],
)
def test_read_refuses_a_damaged_folder(graph, tmp_path, name, content):
    graph.write(tmp_path)
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    else:
        pq.write_table(pa.table(content), tmp_path / name)
    with pytest.raises(ValueError, match="holds no graph"):
        KnowledgeGraph.read(tmp_path)


def test_write_spares_files_that_are_not_its_own(graph, tmp_path):
    (tmp_path / "train.parquet").write_text("mine")
    with pytest.raises(FileExistsError):
        graph.write(tmp_path)
    assert (tmp_path / "train.parquet").read_text() == "mine"


def test_importing_is_light():
    heavy = "{'keras', 'pandas', 'tensorflow_datasets'} & set(sys.modules)"
    program = f"import sys, kgfit.data.graph, kgfit.datasets; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_split_says_whether_it_holds_a_fact():
    graph = KnowledgeGraph.from_triplets([("a", "r", "b"), ("b", "r", "c")], [("a", "r", "c")])
    assert ("a", "r", "b") in graph.train and graph.valid[0] in graph.valid
    for absent in (("a", "r", "c"), ("a", "r", "unknown"), graph.valid[0]):
        assert absent not in graph.train


def test_a_saved_graph_under_the_home_folder_keeps_its_labels(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    KnowledgeGraph.from_triplets([("a", "r", "b")]).write("~/graph")
    assert (tmp_path / "graph").is_dir()
    assert KnowledgeGraph.from_folder("~/graph").train.labels() == [("a", "r", "b")]


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, list])
def test_labels_that_count_from_zero_are_their_own_ids(form):
    rows = [[3, 1, 1], [2, 0, 0]]
    graph = KnowledgeGraph.from_triplets(form(rows))
    assert np.asarray(graph.train).tolist() == rows
    assert graph.train.labels() == [("3", "1", "1"), ("2", "0", "0")]
    assert list(KnowledgeGraph.from_triplets(form([[3, 0, 1]])).entities) == ["3", "1"]


def test_triplets_become_a_table_that_reads_back(tiny):
    frame = tiny.train.to_pandas()
    assert list(frame.itertuples(index=False, name=None)) == tiny.train.labels()
    assert np.array_equal(tiny.encode(frame), tiny.train)
    weighted = type(tiny.test)(tiny, tiny.test, weights=range(6)).to_arrow()
    assert weighted["weight"].to_pylist() == [0, 1, 2, 3, 4, 5]
    assert tiny.train[:0].to_arrow().column_names == ["head", "relation", "tail"]
