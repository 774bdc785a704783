"""A table that people typed gives the facts of a clean one, or says how its labels differ."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgfit import KnowledgeGraph
from kgfit.data.change import Change
from kgfit.data.knowledge import Knowledge
from kgfit.data.reading import ReadingError

CITIES = ["Lyon", "Évora", "Osaka", "Cork"]
FACTS = [(f"Person {n}", how, CITIES[n % 4]) for n in range(30) for how in ("Works in", "Born in")]


def text(facts):
    return "head,relation,tail\n" + "".join(",".join(fact) + "\n" for fact in facts)


@pytest.mark.parametrize("seed", range(5))
def test_merging_gives_the_most_frequent_spelling(read, seed):
    draw, typed = random.Random(seed), list(FACTS)
    for row in draw.sample(range(len(typed)), 5):
        head, relation, tail = typed[row]
        typed[row] = head, draw.choice([str.lower, str.upper])(relation), tail.lower()
    with pytest.raises(ReadingError, match=r"one relation in two ways.*merge_case=True"):
        read(text(typed))
    assert read(text(typed), merge_case=True).train.labels() == FACTS
    assert read(text(typed), merge_case=False).train.labels() == typed


def test_many_entities_in_two_spellings_stop_the_run_and_one_gets_a_warning(read):
    slips = [("Person 0", "Likes", city.lower()) for city in CITIES]
    with pytest.raises(ReadingError, match="as 'Lyon' and 'lyon', and likewise 3 more"):
        read(text(FACTS + slips))
    with pytest.warns(UserWarning, match="as 'Lyon' and 'lyon'. They are kept apart"):
        assert read(text(FACTS + slips[:1])).num_nodes == 35


def test_ids_and_rows_in_memory_keep_their_case(read):
    terms = [("Person 0", "dbo:country", "dbo:Country"), ("Person 1", "dbo:Country", "dbo:country")]
    assert read(text(FACTS + terms)).num_relations == 4
    assert KnowledgeGraph.from_triplets([*FACTS, ("Person 0", "born in", "lyon")]).num_nodes == 35


def test_a_change_takes_the_spelling_of_the_graph(read, write):
    graph = read(text(FACTS)).with_names({"Cork": "Corcaigh"})
    new = write(text([("Zoe", "works in", "ÉVORA"), ("zoe", "Born in", "corcaigh")]), "new.csv")
    wrong = write(text([("person 0", "BORN IN", "lyon")]), "wrong.csv")
    with pytest.raises(ReadingError, match="as 'Works in' and 'works in'"):
        graph.extended(new)
    change = Change.of(Knowledge(graph), new, wrong, merge_case=True)
    assert change.added.labels() == [("Zoe", "Works in", "Évora"), ("Zoe", "Born in", "Cork")]
    assert graph.encode(change.removed).labels() == [("Person 0", "Born in", "Lyon")]


def test_merging_keeps_what_a_graph_tells_apart():
    graph = KnowledgeGraph.from_triplets([("TP53", "like", "Tp53")])
    found = graph.encode([("Tp53", "LIKE", "TP53")], merge_case=True)
    assert found.labels() == [("Tp53", "like", "TP53")]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.parquet", "categories.parquet"])
def test_spaces_around_cells_are_dropped_in_every_table(write, name):
    records = [{"head": f"{h} ", "relation": f" {r}", "tail": f"{t}\xa0"} for h, r, t in FACTS]
    lines = "\n".join(map(json.dumps, records))
    path = write(json.dumps(records) if name == "a.json" else lines, name)
    if name.endswith(".parquet"):
        table = pa.Table.from_pylist(records)
        if name.startswith("categories"):
            table = table.set_column(1, "relation", table["relation"].dictionary_encode())
        pq.write_table(table, path)
    assert KnowledgeGraph.from_file(path).train.labels() == FACTS
