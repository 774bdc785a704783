import pytest

from kgfit import KnowledgeGraph


@pytest.fixture
def write(tmp_path):
    def write(content, name="facts.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, name="facts.csv", **options: KnowledgeGraph.from_file(
        write(content, name), **options
    )
