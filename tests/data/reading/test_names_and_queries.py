import pytest

from kgfit import KnowledgeGraph
from kgfit.data.reading import read_queries

GRAPH = KnowledgeGraph.from_triplets([("Q1", "P1", "Q2"), ("Q3", "P1", "Q2")])
NAMES = [("Q1", "Paris", "city"), ("Q2", "France", "country"), ("Q3", "Paris", "city")]


@pytest.fixture
def file(tmp_path):
    def file(content):
        (tmp_path / "table.csv").write_text(content)
        return tmp_path / "table.csv"

    return file


@pytest.mark.parametrize(
    "header, row, options",
    [
        ("", "{}\t{}\t{}\n", {}),
        ("Nodes\n\nKind;ID;Label\n", "{2};{0};{1}\n", {}),
        ("code:ID,name,:LABEL\n", "{},{},{}\n", {}),
        ("a,b,c,d\n", "{1},x,{0},{2}\n", {"id": "c", "name": "a", "type": "d"}),
    ],
)
def test_names_and_types_from_a_file(file, header, row, options):
    path = file(header + "".join(row.format(*cells) for cells in [*NAMES, ("Q9", "Rome", "city")]))
    graph = GRAPH.with_names(path, **options)
    assert graph.entities.display(graph.entities.ids(["Q1", "Q2"])) == ["Paris", "France"]
    assert graph.entities.take(graph.entities.of_type("city")) == ["Q1", "Q3"]
    with pytest.raises(ValueError, match="'Q1', 'Q3'"):
        graph.encode([("Paris", "P1", "France")])


def test_names_add_up_and_reach_relations_unless_ids_collide(file):
    graph = GRAPH.with_names(NAMES).with_names({"P1": "in", "Q3": "Lyon"})
    assert (
        graph.encode(file("Lyon,in,France\nParis,in,Q2\n")).labels() == GRAPH.train.labels()[::-1]
    )
    numbered = KnowledgeGraph.from_ids(2, 1).with_names([(0, "zero")])
    assert numbered.entities.display([0, 1]) == ["zero", "1"] and numbered.relations.names is None
    with pytest.raises(ValueError, match=r"names nothing.*'X1'"):
        GRAPH.with_names({"X1": "Paris"})


@pytest.mark.parametrize(
    "content, options, queries",
    [
        ("a b,r\n", {}, [("a b", "r", None)]),
        ("Relation;Head\nr;a\n", {}, [("a", "r", None)]),
        ("predicate\tobject\nr\tb\n", {}, [(None, "r", "b")]),
        ("head,tail\na,b\n", {}, [("a", None, "b")]),
        ("head,relation,tail\na,r,\n", {}, [("a", "r", None)]),
        ("?,r,b\na,?,b\na,r,?\n", {}, [(None, "r", "b"), ("a", None, "b"), ("a", "r", None)]),
        ("x,y,z\n1,r,b\n", {"columns": (None, "y", "z")}, [(None, "r", "b")]),
    ],
)
def test_queries(file, content, options, queries):
    assert read_queries(file(content), **options) == queries


@pytest.mark.parametrize(
    "content, message", [("a,r,?\n?,r,?\n", "line 2"), ("a,r,b\n", "leaves 0"), ("a\n", "1 column")]
)
def test_bad_queries(file, content, message):
    with pytest.raises(ValueError, match=message):
        read_queries(file(content))
