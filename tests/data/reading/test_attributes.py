import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgfit import KnowledgeGraph
from kgfit.data.errors import ReadingError

GRAPH = KnowledgeGraph.from_triplets([("a", "r", "b"), ("b", "r", "c"), ("c", "r", "007")])
RECORDS = [
    {"id": "a", "about": "a port, on the sea", "size": 1.5, "kind": "city"},
    {"id": "b", "about": "a market town", "size": None, "kind": "town"},
    {"id": "c", "about": None, "size": -2000.25, "kind": "city"},
    {"id": "d", "about": "founded last year", "size": 7.0, "kind": "town"},
]
EXPECTED = {
    record["id"]: {key: it for key, it in record.items() if key != "id" and it is not None}
    for record in RECORDS
}
FRAME = pd.DataFrame(RECORDS)
LONG = FRAME.melt("id", var_name="attribute").dropna()


def values(graph):
    found = {label: graph.attributes.of_entity(at) for at, label in enumerate(graph.entities)}
    return {label: own for label, own in found.items() if own}


def column(cells, **options):
    labels = [f"e{at}" for at in range(len(cells))]
    graph = KnowledgeGraph.from_triplets([(label, "r", "e0") for label in labels])
    return graph.with_attributes({"id": labels, "x": cells}, **options).attributes["x"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("wide.csv", FRAME.to_csv(index=False)),
        ("indexed.csv", FRAME.to_csv()),
        ("german.csv", "Orte\n\n" + FRAME.to_csv(index=False, sep=";", decimal=",")),
        ("id_last.tsv", FRAME.iloc[:, ::-1].to_csv(index=False, sep="\t")),
        ("long.csv", LONG.to_csv(index=False)),
        ("bare_long.tsv", LONG.to_csv(index=False, header=False, sep="\t")),
        ("wide.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("by_id.json", json.dumps(EXPECTED)),
        ("wide.parquet", FRAME.to_parquet()),
    ],
    ids=lambda it: it if isinstance(it, str) and "\n" not in it and len(it) < 20 else "",
)
def test_every_form_of_a_table_gives_the_same_attributes(write, name, content):
    graph = GRAPH.with_attributes(write(content, name))
    assert values(graph) == EXPECTED
    kinds = {name: it.kind for name, it in graph.attributes.items()}
    assert kinds == {"about": "text", "size": "number", "kind": "category"}
    assert graph.summary()["attributes"]["new_entities"] == 1
    assert graph.train.labels() == GRAPH.train.labels()


@pytest.mark.parametrize("table", [FRAME, FRAME.set_index("id"), RECORDS, EXPECTED], ids=type)
def test_tables_in_memory(table):
    assert values(GRAPH.with_attributes(table)) == EXPECTED


def test_a_first_row_is_never_lost_as_a_header(write):
    for rows in ("a\tfirst of all\nb\tthe next\n", "n1\tfirst of all\nb\tthe next\n"):
        assert len(values(GRAPH.with_attributes(write(rows, "text.tsv")))) == 2
    graph = GRAPH.with_attributes(write("place\tgloss\na\tfirst of all\nb\tthe next\n", "x.tsv"))
    assert values(graph) == {"a": {"gloss": "first of all"}, "b": {"gloss": "the next"}}


def test_named_columns_are_the_only_ones_used():
    graph = GRAPH.with_attributes(FRAME, categories="size", text=["kind"])
    assert {n: it.kind for n, it in graph.attributes.items()} == {
        "size": "category",
        "kind": "text",
    }
    with pytest.raises(ReadingError, match=r"no attribute 'sise'.*'size'"):
        GRAPH.with_attributes(FRAME, numbers="sise")


@settings(max_examples=25)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u202f"), (".", "'")]),
)
def test_numbers_read_the_same_under_any_marks(cents, marks):
    swap = str.maketrans({".": marks[0], ",": marks[1]})
    read = column([f"{it / 100:,.2f}".translate(swap) for it in cents] + ["N/A"])
    assert read.numbers().tolist() == [it / 100 for it in cents]


@settings(max_examples=25)
@given(
    st.lists(st.dates(datetime.date(1000, 1, 1), datetime.date(2999, 1, 1)), max_size=4),
    st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y 10:30", "%B %d, %Y", "%d-%b-%Y", "%FT01:02Z"]
    ),
)
def test_dates_read_the_same_in_any_spelling(days, spelling):
    days = [datetime.date(2020, 3, 25), *days]
    read = column([day.strftime(spelling) for day in days])
    expected = [day.year + (day.timetuple().tm_yday - 1) / 366 for day in days]
    assert read.kind == "date" and read.numbers() == pytest.approx(expected)
    assert column(days).numbers() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["1,234", "12"], {"decimal": ","}, 1.234),
        (["01/02/2024", "03/04/2024"], {"day_first": True}, 2024 + 31 / 366),
        (["ca. 5", "1", "2", "3", "4", "5"], {"gaps": ["ca. 5"]}, 1),
    ],
)
def test_a_doubt_names_the_cell_and_the_way_out(cells, options, first):
    with pytest.raises(ReadingError, match=f"row 1: '{cells[0]}'") as caught:
        column(cells)
    assert options in caught.value.ways_out.values()
    assert column(cells, **options).numbers()[0] == pytest.approx(first)


def test_codes_are_categories_and_identifiers_are_left_out():
    assert column(["01067", "80331", "01067", "80331"]).kind == "category"
    table = {"id": ["a", "b"], "page": ["http://x/a", "http://x/b"], "n": [1, 2]}
    assert "page (identifiers)" in str(GRAPH.with_attributes(table))


def test_ids_that_were_damaged_make_no_new_entities():
    table = {"id": ["a", "7"], "size": [1, 2]}
    with pytest.raises(ReadingError, match="'7' is no entity, but '007' is"):
        GRAPH.with_attributes(table)
    assert GRAPH.with_attributes(table, new_ids=True).num_nodes == 5
    with pytest.raises(ReadingError, match="describes nothing"):
        GRAPH.with_attributes({"id": ["x", "y"], "size": [1, 2]})


def test_ready_vectors(write, tmp_path):
    vectors, labels = np.random.default_rng(0).random((4, 16), np.float32), list(GRAPH.entities)
    np.savez(tmp_path / "v.npz", labels=labels[::-1], vectors=vectors[::-1])
    wide = pd.DataFrame(vectors, labels).add_prefix("dim_").to_csv()
    lists = pa.table({"id": labels, "v": list(vectors)})
    for source in (vectors, tmp_path / "v.npz", write(wide, "v.csv"), lists):
        (read,) = GRAPH.with_attributes(source).attributes.values()
        assert read.kind == "vector" and np.allclose(read.numbers(), vectors)
    with pytest.raises(ValueError, match="a row for each of the 4"):
        GRAPH.with_attributes(vectors[:3])


def test_literals_become_attributes_and_are_never_an_error(read):
    graph = read(
        """@prefix : <http://x/> .
        :a :r :b ; :size 1.234 ; :about "a port"@en, "ein Hafen"@de ; :born "01/02/2024" .
        :b :size 2 ; :about "a town"@en .
        :r :about "no entity"@en .""",
        "facts.ttl",
    )
    assert values(graph) == {
        "http://x/a": {"http://x/size": 1.234, "http://x/about": "a port"},
        "http://x/b": {"http://x/size": 2, "http://x/about": "a town"},
    }
    assert graph.summary()["attributes"]["encoder"] == "words"
    assert "born (not clearly dates)" in str(graph)


def test_attributes_follow_the_graph_and_later_values_win(tmp_path):
    graph = GRAPH.with_attributes(FRAME).with_attributes({"id": ["a"], "v": [[1.0, 2.0]]})
    graph = graph.extended([("d", "r", "e")]).with_names({"a": "Aa"}).with_splits(valid=[])
    graph.with_attributes({"id": ["b", "c"], "kind": ["5", "6"]}).write(tmp_path)
    read = KnowledgeGraph.read(tmp_path)
    changes = {"a": {"v": [1.0, 2.0]}, "b": {"kind": "5"}, "c": {"kind": "6"}}
    assert values(read) == {label: own | changes.get(label, {}) for label, own in EXPECTED.items()}


def test_a_file_cannot_choose_an_encoder(tmp_path):
    GRAPH.with_attributes(FRAME, encoder=tmp_path / "nowhere").write(tmp_path)
    graph = KnowledgeGraph.read(tmp_path).with_attributes({"id": ["b"], "about": ["new text"]})
    with pytest.raises(ValueError, match="only a file names"):
        graph.attributes.sentence_vectors(graph.attributes.texts(5), print)
    assert graph.with_attributes(encoder="mine").attributes.may_load_encoder


@pytest.mark.parametrize("header", ["field,age", "key,tempo", "name,value", "type,value"])
def test_a_row_for_each_entity_is_not_long_for_the_words_of_its_header(write, header):
    wide = GRAPH.with_attributes(write(f"id,{header}\na,x,1\nb,y,2\nc,x,3\n", "wide.csv"))
    assert list(wide.attributes) == header.split(",")
    long = GRAPH.with_attributes(write(f"id,{header}\na,x,1\na,y,2\nb,x,3\nb,y,4\n", "long.csv"))
    assert list(long.attributes) == ["x", "y"]


def test_sentences_without_spaces_are_no_identifiers():
    assert column(["东京有1400万人", "1889年に完成した塔", "大阪有270万人"]).kind == "text"


@pytest.mark.parametrize(
    ("cells", "gaps"),
    [
        (["-999.0", "1.5"], [-999]),
        (["-999,00", "1,5"], ["-999"]),
        ([-999, 1], [-999.0]),
        ([" ", "1.5"], None),
        (["0000-00-00", "2024-01-31"], None),
        ([[], [1.0, 2.0]], None),
    ],
)
def test_a_gap_is_no_value_however_it_is_spelled(cells, gaps):
    assert column(cells, gaps=gaps).ids.tolist() == [1]


def test_the_stated_order_holds_for_dates_with_dots():
    assert column(["01.02.2024"], day_first=False).numbers() == pytest.approx([2024 + 1 / 366])


def test_ids_in_an_index_of_any_kind():
    expected = {"a": {"size": 1.5}, "c": {"size": -2000.25}, "d": {"size": 7}}
    assert values(GRAPH.with_attributes(FRAME.set_index("id")["size"])) == expected
    assert values(GRAPH.with_attributes(FRAME.set_index(["id", "kind"]))) == EXPECTED
    frame = pd.DataFrame({"size": [2, 1, 0]}, pd.RangeIndex(3, name="id"))
    graph = KnowledgeGraph.from_ids(3, 1, np.array([[0, 0, 1]])).with_attributes(frame)
    assert graph.attributes["size"].numbers().tolist() == [2, 1, 0]


def test_row_numbers_are_not_taken_for_numeric_ids(write):
    graph = KnowledgeGraph.from_ids(5, 1, np.array([[0, 0, 1]]))
    frame = pd.DataFrame({"item": [4, 3, 2, 1, 0], "size": [0.5, 1.5, 2.5, 3.5, 4.5]})
    for source in (write(frame.to_csv(), "items.csv"), frame.iloc[[0, 1, 2, 4]]):
        with pytest.raises(ReadingError, match="both in its index and in the column 'item'"):
            graph.with_attributes(source)
        assert graph.with_attributes(source, id="item").attributes.of_entity(4) == {"size": 0.5}
        assert graph.with_attributes(source, id=0).attributes.of_entity(4)["size"] == 4.5


def test_decimals_and_dates_may_stand_beside_text(write):
    for source in (LONG, write(LONG.to_json(orient="records"), "long.json")):
        assert values(GRAPH.with_attributes(source)) == EXPECTED
    assert column([1.234, "n/a", np.nan, 2]).numbers().tolist() == [1.234, 2]
    assert column([datetime.date(2024, 1, 1), "unknown", pd.NaT]).numbers().tolist() == [2024]
    with pytest.raises(ReadingError, match="no number like the others"):
        column([1.234, "2,5", "3,5"])


def test_a_column_for_each_year_is_no_vector():
    table = {"id": ["a", "b"]} | {f"sales_{year}": [1, year] for year in range(2000, 2020)}
    assert len(GRAPH.with_attributes(table).attributes.of_kind("number")) == 20


def test_the_numbers_of_a_workbook_do_not_depend_on_the_marks_in_its_text(tmp_path):
    path = tmp_path / "nodes.xlsx"
    pd.DataFrame({"id": ["a"], "stored": [1.234], "typed": ["2,5"]}).to_excel(path, index=False)
    for options in ({}, {"decimal": ","}):
        graph = GRAPH.with_attributes(path, **options)
        assert values(graph) == {"a": {"stored": 1.234, "typed": 2.5}}
    pd.DataFrame({"id": ["a"], "stored": [1.5], "typed": ["2,500"]}).to_excel(path, index=False)
    with pytest.raises(ReadingError, match="may hold decimals or thousands"):
        GRAPH.with_attributes(path)
