import pytest

from kgfit import KnowledgeGraph
from kgfit.data.reading import ReadingError, read_fact_rows, read_queries, read_query_rows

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


def test_each_row_has_its_line_and_its_own_problem(file):
    rows = read_query_rows(file("head,relation,tail\n\na,r,?\n?,?,b\na,r,?,x\nb,r,\n"))
    assert [(row.line, bool(row.problem)) for row in rows] == [(3, 0), (4, 1), (5, 1), (6, 0)]
    rows = read_fact_rows(file("tail,head,relation\nb,a,r\n,a,r\n"))
    assert rows[0] == (2, ("a", "r", "b"), None) and "needs" in rows[1].problem


@pytest.mark.parametrize(
    "content",
    [
        "id,category\nQ1,x:Thing|city\nQ3,city\n",
        "id,type\nQ1,capital\nQ3,city\nQ1,city\n",
        "id:ID,name:string,:LABEL\nQ1,Paris,capital;city\nQ3,Lyon,city\n",
        "id,labels\nQ1,\"['capital', 'city']\"\nQ3,[city]\nQ2,[]\n",
    ],
)
def test_several_types(file, content):
    entities = GRAPH.with_names(file(content)).entities
    assert entities.take(entities.of_type("city")) == ["Q1", "Q3"]
    assert len(entities.distinct_types) == 2 and ("Lyon" in entities) == ("Lyon" in content)


@pytest.mark.parametrize("row", ["Q{0}\t{1}\n", "Q{0}\t{1}\tname{0}\n"])
def test_types_never_pass_for_names(file, row):
    path = file("".join(row.format(n, "AB"[n % 2]) for n in range(6)))
    with pytest.raises(ReadingError, match="type=1") as doubt:
        GRAPH.with_names(path)
    entities = GRAPH.with_names(path, **doubt.value.ways_out["If they are types"]).entities
    assert entities.take(entities.of_type("A")) == ["Q2"] and "A" not in entities


def test_any_number_of_aliases_may_follow_a_name(file):
    path = file("Q1\tParis\nQ2\tFrance\ta\tb\tc\nQ3\tLyon\n")
    with pytest.raises(ReadingError, match="id=0, name=1"):
        GRAPH.with_names(path)
    entities = GRAPH.with_names(path, id=0, name=1).entities
    assert entities.display(entities.ids(["Q1", "Q2"])) == ["Paris", "France"]


def test_new_names_and_types_come_with_the_facts():
    new = KnowledgeGraph.from_triplets([("Q4", "P2", "Q2")])
    names = [("Q4", "Nice", "city"), ("P2", "near", None)]
    graph = GRAPH.with_names(NAMES)
    for grown in (
        graph.extended(new.with_names(names).train),
        graph.extended(new.train, names=names),
    ):
        assert grown.entities.take(grown.entities.of_type("city")) == ["Q1", "Q3", "Q4"]
        assert ("Nice", "near", "France") in grown.train


def test_a_label_copied_from_kgfits_csv_means_the_same_entity(file):
    graph = KnowledgeGraph.from_triplets([("@Peru", "r", "b")])
    assert graph.extended(file("b,r,'@Peru\n")).num_nodes == 2
    assert KnowledgeGraph.from_file(file("head,relation,tail\nb,r,'@x\n")).entities.take([1]) == [
        "'@x"
    ]
    saved_again = file("head;relation;tail;score\r\nb;r;'@x;0,5\r\n")
    assert KnowledgeGraph.from_file(saved_again).entities.take([1]) == ["@x"]
