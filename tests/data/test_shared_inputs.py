"""The awkward files and the W3C syntax tests that lie beside the checkout, where they do."""

import json
import tarfile
from pathlib import Path

import pytest

from kgfit import KnowledgeGraph, datasets

SHARED = Path(__file__).parents[3] / "shared"
if not SHARED.is_dir():
    pytest.skip("no shared folder beside the checkout", allow_module_level=True)
EXPECTED = json.loads((SHARED / "inputs" / "expected.json").read_text(encoding="utf-8"))
FIELD = json.loads((SHARED / "field" / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_awkward_file(name):
    expected, path = EXPECTED[name], SHARED / "inputs" / name
    if "error_mentions" in expected:
        with pytest.raises(ValueError) as error:
            KnowledgeGraph.from_file(path)
        assert all(word in str(error.value) for word in expected["error_mentions"])
    else:
        graph = KnowledgeGraph.from_file(path, **expected.get("options", {}))
        assert graph.train.labels() == [tuple(row) for row in expected["triplets"]]
        assert expected.get("reports", "") in str(graph)


@pytest.mark.parametrize("path", sorted(SHARED.glob("formats/*/*")), ids=lambda path: path.name)
def test_w3c_file_has_facts_or_says_that_it_has_none(path):
    try:
        assert len(KnowledgeGraph.from_file(path).train)
    except ValueError as error:
        assert "holds no facts" in str(error)
        assert "literal" in str(error) or "syntax-file" in path.name


@pytest.mark.parametrize("name", [name for name in FIELD if "command" not in FIELD[name]])
def test_file_from_the_field(name):
    expected, path = FIELD[name], SHARED / "field" / name
    options = dict(expected.get("options", {}))
    if "false_facts" in expected:
        with pytest.raises(ValueError, match=r"column 3.*false_if=\{3: '-1'\}"):
            datasets.resolve(path, **options)
        options["false_if"] = {3: -1}

    def read():
        if "names" in options:
            return datasets.resolve(path).with_names(path / options.pop("names"), **options)
        return datasets.resolve(path, **options)

    if "query" in expected:
        assert read().encode([expected["query"]]).labels()[0][0] == expected["error_mentions"]
    elif "error_mentions" in expected:
        with pytest.raises(ValueError) as error:
            read()
        assert expected["error_mentions"] in str(error.value)
    else:
        graph = read()
        facts = graph.train.labels() + graph.test.labels()
        assert sorted(facts) == sorted(map(tuple, expected["facts"]))
        assert graph.test_false.labels() == list(map(tuple, expected.get("false_facts", [])))
        for label, shown in expected.get("names", {}).items():
            assert graph.entities.display(graph.entities.ids(label)) == [shown]


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(SHARED.glob("data/*")), ids=lambda path: path.name)
def test_published_facts_raise_no_doubt(path, tmp_path):
    """Each file by itself, and each folder, gives as many facts as it has distinct lines."""
    if path.name.endswith(".tar.gz"):
        with tarfile.open(path) as archive:
            archive.extractall(path := tmp_path, filter="data")
    patterns = ("train.txt", "valid*.txt", "test*.txt", "inference*.txt", "edges.tsv")
    for file in (file for pattern in patterns for file in path.rglob(pattern)):
        lines = set(file.read_bytes().splitlines())
        assert len(KnowledgeGraph.from_file(file).train) == len(lines) - (file.suffix == ".tsv")
        if file.name == "train.txt":
            assert len(KnowledgeGraph.from_folder(file.parent).train) == len(lines)
