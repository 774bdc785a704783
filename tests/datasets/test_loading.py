import hashlib
import io
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from kgfit import datasets
from kgfit.datasets.catalog import DATASETS, File

PUBLISHED = Path(__file__).parents[3] / "shared" / "data"
SPLITS = {
    "train": [("a", "r", "b"), ("b", "s", "c"), ("c", "r", "007")],
    "valid": [("a", "s", "c")],
    "test": [("007", "r", "a")],
}


def archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, rows in SPLITS.items():
            text = "".join("\t".join(row) + "\r\n" for row in rows).encode()
            member = tarfile.TarInfo(f"{name}.txt")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A loopback server that stands in for the host of a small "wn18rr"."""
    good = archive()
    state = SimpleNamespace(good=good, body=good, status=200, requests=0, cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(good)))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}"
        files = (File("small.tar.gz", len(good), hashlib.sha256(good).hexdigest()),)
        small = replace(DATASETS["wn18rr"], address=address, files=files)
        monkeypatch.setitem(DATASETS, "wn18rr", small)
        monkeypatch.delenv("KGFIT_OFFLINE_DIR", raising=False)
        monkeypatch.setenv("TFDS_DATA_DIR", str(state.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        state.url = f"{address}/small.tar.gz"
        yield state
        http.shutdown()


def splits_of(graph):
    return {name: getattr(graph, name).labels() for name in SPLITS}


def test_a_dataset_is_downloaded_once_and_later_loads_need_no_tfds(server, monkeypatch):
    assert splits_of(datasets.load("WN18RR")) == splits_of(datasets.load("wn18rr")) == SPLITS
    program = (
        "import sys; from kgfit.datasets import load;"
        "print(len(load('wn18rr').train), {'keras', 'tensorflow_datasets'} & set(sys.modules))"
    )
    monkeypatch.setenv("KGFIT_OFFLINE_DIR", str(server.cache))  # Should the cache miss, no network.
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "3 set()\n"
    assert server.requests == 1


@pytest.mark.parametrize("fault", ["cut short", "corrupt", "not found"])
def test_a_failed_download_leaves_no_cache_and_says_what_to_do(server, fault):
    server.body = {"cut short": server.good[:20], "corrupt": server.good[::-1]}.get(fault, b"")
    server.status = 404 if fault == "not found" else 200
    with pytest.raises(OSError, match="KGFIT_OFFLINE_DIR") as error:
        datasets.load("wn18rr")
    assert server.url in str(error.value)
    assert not [path for path in server.cache.rglob("*") if path.is_file()]
    server.body, server.status = server.good, 200
    assert splits_of(datasets.load("wn18rr")) == SPLITS


def test_a_damaged_cache_is_made_again(server):
    datasets.load("wn18rr")
    next(server.cache.rglob("graph/train.parquet")).write_bytes(b"PAR1")
    assert splits_of(datasets.load("wn18rr")) == SPLITS


def test_the_builders_serve_tfds(server):
    import tensorflow_datasets as tfds

    import kgfit.datasets.builders  # noqa: F401

    builder = tfds.builder("kgfit_wn18rr", data_dir=server.cache)
    builder.download_and_prepare()
    (example,) = builder.as_data_source(split="train")
    entities, relations = (example[key].decode().split("\n") for key in ("entities", "relations"))
    rows = [(entities[h], relations[r], entities[t]) for h, r, t in example["triplets"]]
    assert rows == SPLITS["train"]


def test_an_offline_folder_replaces_the_download_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("KGFIT_OFFLINE_DIR", str(tmp_path))
    with pytest.raises(OSError, match=server.url):
        datasets.load("wn18rr")
    (tmp_path / "small.tar.gz").write_bytes(server.good[::-1])
    with pytest.raises(OSError, match="checksum"):
        datasets.load("wn18rr")
    (tmp_path / "small.tar.gz").write_bytes(server.good)
    assert splits_of(datasets.load("wn18rr")) == SPLITS
    assert server.requests == 0


def test_the_edge_view_holds_the_same_facts(server, tmp_path):
    dataset = datasets.WordNet18RR(tmp_path / "root")
    data, graph = dataset[0], dataset.graph
    masks = data.train_mask, data.val_mask, data.test_mask
    for mask, facts in zip(masks, (graph.train, graph.valid, graph.test), strict=True):
        part = data.edge_subgraph(mask)
        rows = np.stack([part.edge_index[0], part.edge_type, part.edge_index[1]], axis=1)
        assert np.array_equal(rows, facts)
        assert (part.num_nodes, part.num_edge_types) == (4, 2)
    assert len(list(dataset)) == 1 and (tmp_path / "root").is_dir()


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="no shared folder beside the checkout")
@pytest.mark.parametrize(
    "name, entities, train, test, false",
    [
        ("wn18rr", 40_943, 86_835, 3_134, 0),
        ("fb15k-237", 14_541, 272_115, 20_466, 0),
        ("umls", 135, 5_216, 661, 0),
        ("kinship", 104, 8_544, 1_074, 0),
        ("nations", 14, 1_592, 201, 0),
        ("codex-s", 2_034, 32_888, 1_828, 1_828),
        ("codex-m", 17_050, 185_584, 10_311, 10_311),
    ],
)
def test_published_sizes(name, entities, train, test, false, monkeypatch, tmp_path):
    monkeypatch.setenv("KGFIT_OFFLINE_DIR", str(PUBLISHED))
    graph = datasets.load(name, tmp_path)
    sizes = graph.num_nodes, len(graph.train), len(graph.test), len(graph.test_false)
    assert sizes == (entities, train, test, false)


def test_countries_has_real_typed_facts_and_honest_splits():
    graph = datasets.load("countries")
    facts = {*graph.train.labels(), *graph.valid.labels(), *graph.test.labels()}
    assert {("Portugal", "borders", "Spain"), ("Japan", "currency", "Japanese Yen")} <= facts
    assert "Europe" in graph.entities.take(graph.entities.of_type("continent"))
    assert not any(graph.summary()["held_out"]["test"].values())


def test_resolve_takes_a_file_a_folder_or_a_name(tmp_path):
    (tmp_path / "train.txt").write_text("a;r;b\n")
    assert len(datasets.resolve(tmp_path / "train.txt", separator=";", encoding=None).train) == 1
    assert len(datasets.resolve(str(tmp_path)).train) == 1
    assert datasets.resolve("countries", separator=None).num_relations == 4
    with pytest.raises(FileNotFoundError, match="Did you mean 'countries'"):
        datasets.resolve("contries")
    with pytest.raises(ValueError, match="no reading options"):
        datasets.resolve("countries", separator=";")
    with pytest.raises(ValueError, match="wn18rr, fb15k-237"):
        datasets.load("yago")
