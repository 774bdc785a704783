"""The awkward files and the W3C syntax tests that lie beside the checkout, where they do."""

import json
from pathlib import Path

import pytest

from kgfit import KnowledgeGraph

SHARED = Path(__file__).parents[3] / "shared"
if not SHARED.is_dir():
    pytest.skip("no shared folder beside the checkout", allow_module_level=True)
EXPECTED = json.loads((SHARED / "inputs" / "expected.json").read_text(encoding="utf-8"))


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
