"""A doubt stops the run, its way out gives the right facts, and sound files raise none."""

import pickle

import numpy as np
import pandas as pd
import pytest

from kgfit import KnowledgeGraph
from kgfit.cli import main
from kgfit.data.reading import ReadingError

FACTS = [(f"t{n % 8}", f"r{n % 3}", f"t{(n * 3 + n // 8 + 1) % 8}") for n in range(20)]


def text(row="{},{},{}\n", facts=FACTS):
    return "".join(row.format(*fact) for fact in facts)


@pytest.fixture
def settled(read):
    """The graph under the doubt's first way out; its second, if any, must read too."""

    def settled(content, match, **options):
        with pytest.raises(ReadingError, match=match) as doubt:
            read(content, **options)
        assert "as read" in str(doubt.value)
        assert str(pickle.loads(pickle.dumps(doubt.value))) == str(doubt.value)
        ways_out = doubt.value.ways_out.values()
        return [read(content, **options | way_out) for way_out in ways_out][0]  # noqa: RUF015

    return settled


@pytest.mark.parametrize(
    "header", ["Wer,Was,Wen", "kuka,mitä,ketä", "الرأس,العلاقة,الذيل", "a,b,a"]
)
@pytest.mark.parametrize("options", [{}, {"columns": (0, 1, 2)}])
def test_a_header_in_any_language(settled, header, options):
    assert settled(f"{header}\n{text()}", "header=True", **options).train.labels() == FACTS


def test_a_header_is_judged_by_all_the_files(write, tmp_path):
    write(text() + "x,rare,t0\ny,r0,t0\n", "train.txt")
    write("x,rare,y\n" + text(facts=FACTS[:5]), "test.txt")
    assert KnowledgeGraph.from_folder(tmp_path).test.labels() == [("x", "rare", "y")]
    for name in ("train.txt", "test.txt"):
        write("Wer,Was,Wen\n" + text(), name)
    with pytest.raises(ReadingError, match="probably a header"):
        KnowledgeGraph.from_folder(tmp_path)


def test_a_header_among_rows_in_memory():
    rows = [("head", "relation", "tail"), *FACTS]
    with pytest.raises(ReadingError, match="header=True"):
        KnowledgeGraph.from_triplets(rows)
    assert KnowledgeGraph.from_triplets(rows, header=True).train.labels() == FACTS
    assert KnowledgeGraph.from_triplets(rows, header=False).train.labels() == rows


BIPARTITE = [(f"drug{n % 9}", f"r{n % 2}", f"gene{n % 7}") for n in range(40)]
NUMBERED = [(str(n % 30), str(n % 4), str(n * 7 % 29)) for n in range(90)]


DENSE = [(f"e{n % 4}", f"r{n // 2}", f"e{(n + 1) % 4}") for n in range(80)]


@pytest.mark.parametrize("facts", [FACTS, BIPARTITE, NUMBERED, DENSE])
@pytest.mark.parametrize("row", ["{0},{2},{1}\n", "{1},{0},{2}\n"])
def test_columns_in_another_order(settled, read, facts, row):
    assert settled(text(row, facts), "not to be in the order").train.labels() == facts
    assert read(text(facts=facts)).train.labels() == facts


def test_the_order_of_a_frame_and_of_new_facts(write):
    with pytest.raises(ReadingError, match=r"columns=\(0, 2, 1\)"):
        KnowledgeGraph.from_triplets(pd.DataFrame(FACTS)[[0, 2, 1]].set_axis(list("xyz"), axis=1))
    graph = KnowledgeGraph.from_triplets(FACTS)
    with pytest.raises(ReadingError, match="order"):
        graph.extended(write(text("{0},{2},{1}\n")))
    newcomers = "".join(f"new{n},r{n % 3},other{n}\n" for n in range(30))
    assert len(graph.extended(write(newcomers)).train) == 50


@pytest.mark.parametrize("header", ["", "city,country,size\n"])
def test_a_table_of_attributes(read, header):
    rows = "".join(f"city{n},country{n % 5},size{n % 4}\n" for n in range(20))
    for options in ({}, {"header": bool(header)}):
        with pytest.raises(ReadingError, match="table of attributes"):
            read(header + rows, **options)
    assert len(read(header + rows, columns=(0, 1, 2), header=bool(header)).train) == 20


def test_a_short_table_of_numbers(read):
    with pytest.raises(ReadingError, match="table of attributes"):
        read("name,age,city\nAnn,31,Lyon\nBo,45,Rome\nCy,28,Lyon\nDi,52,Oslo\n")


@pytest.mark.parametrize(
    "header, true, false",
    [
        ("", "1", "-1"),
        ("", "True", "False"),
        ("s,p,o,is_true\n", "1", "0"),
        ("s,p,o,label\n", "1.0", "0.0"),
        ("s,p,o,stimmt\n", "WAHR", "FALSCH"),
        ("s,p,o,negated\n", "", "True"),
        ("s,p,o,is_false\n", "no", "yes"),
        ("s,p,o,qualifier\n", "", "NOT"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"columns": (0, 1, 2)}])
def test_a_column_that_marks_false_facts(settled, read, header, true, false, options):
    content = header + text(f"{{}},{{}},{{}},{true}\n", FACTS[3:])
    content += text(f"{{}},{{}},{{}},{false}\n", FACTS[:3])
    graph = settled(content, "3 of the 20 facts as false", **options)
    assert (graph.train.labels(), graph.valid_false.labels()) == (FACTS[3:], FACTS[:3])
    assert graph.split(2, 2).valid_false.labels() == FACTS[:3]


def test_false_facts_stay_with_their_split_and_a_slip_is_caught(write, tmp_path):
    write(text(), "train.csv")
    write("t0,r0,t0,1\nt1,r1,t1,-1\n", "test.csv")
    graph = KnowledgeGraph.from_folder(tmp_path, false_if={3: -1})
    assert (graph.test.labels(), graph.test_false.labels()) == (
        [("t0", "r0", "t0")],
        [("t1", "r1", "t1")],
    )
    for slip, message in (({3: 0}, "No row"), ({9: -1}, "as false")):
        with pytest.raises(ValueError, match=message):
            KnowledgeGraph.from_folder(tmp_path, false_if=slip)
    with pytest.raises(ValueError, match="no column 9"):
        KnowledgeGraph.from_file(tmp_path / "train.csv", false_if={9: -1})


def test_the_users_own_split_is_never_drawn_again(read):
    marks = ["test", "dev", *["train"] * 18]
    rows = [(*fact, mark) for fact, mark in zip(FACTS, marks, strict=True)]
    content = "s,p,o,part\n" + text("{},{},{},{}\n", rows)
    graph = read(content)
    for same in (graph, graph.split(by="part")):
        assert (same.test.labels(), same.valid.labels()) == (FACTS[:1], FACTS[1:2])
    with pytest.raises(ReadingError, match=r"by='part'.*ignore='part'"):
        graph.split()
    assert len(read(content, ignore="part").split(2, 2).test) >= 2
    with pytest.raises(ReadingError, match="write train, valid or test"):
        read("s,p,o,fold\n" + text("{},{},{},0\n") + "t0,r0,t0,1\n").split()


@pytest.mark.parametrize(
    "header, row, labels",
    [
        ("user_id,relation,movieId", "{},r,{}", ("user:1", "movie:2")),
        (":START_ID(Person),:TYPE,:END_ID(Film)", "{},r,{}", ("Person:1", "Film:2")),
        ("head_type,head,relation,tail_type,tail", "drug,{},r,gene,{}", ("drug:1", "gene:2")),
    ],
)
def test_two_id_spaces(settled, header, row, labels):
    graph = settled(f"{header}\n{row.format(1, 2)}\n{row.format(2, 1)}\n", "id spaces")
    assert graph.num_nodes == 4 and graph.train.labels()[0][::2] == labels
    kind = labels[0].partition(":")[0]
    assert len(graph.entities.of_type(kind)) == 2
    named = graph.with_names(pd.DataFrame({"id": [1], "name": ["Ann"], "type": [kind]}))
    assert named.entities.take(named.entities.ids("Ann")) == [labels[0]]


def test_one_id_in_two_spellings(settled, write):
    graph = settled("1,near,2.0\n2,near,3.0\n3,near,1.0\n", "'2' and '2.0'")
    assert list(graph.entities) == ["1", "2", "3"]
    with pytest.raises(ReadingError, match="merge_decimals=True"):
        graph.extended(write("4,near,1.0\n"))
    frame = pd.DataFrame({"s": [1], "p": ["near"], "o": [2.0]})
    assert KnowledgeGraph.from_triplets(frame, merge_decimals=True).train.labels() == [
        ("1", "near", "2")
    ]


@pytest.mark.parametrize(
    "name, content, count",
    [
        ("a.csv", text() + "t0,r0,#N/A\nt1,#REF!,t0\n", "2 bad rows: line 21: the tail is #N/A"),
        ("a.tsv", text("{}\t{}\t{}\n") + "\\N\tr0\tt0\n", r"1 bad row: line 21: the head is \\N"),
        ("a.csv", text() + "t0,r0\nt0,r0,t1,t2\n,r0,t0\nTotal: 20\n", "4 bad rows"),
        ("a.csv", 't0,r0,"t1\n' + text(), "1 bad row: line 1: a quote"),
        ("a.jsonl", '{"s": "x\n' + text('{{"s": "{}", "p": "{}", "o": "{}"}}\n'), "1 bad row"),
        ("a.nt", '<a> <p> "x .\n' + text("<{}> <{}> <{}> .\n") + '<a> <p> "y" .', "1 bad row"),
        ("a.nt", "<a> <p> <b .\n" + text("<{}> <{}> <{}> .\n"), "1 bad row: line 1"),
        ("a.ttl", "<a> x:p <b> .\n" + text("<{}> <{}> <{}> .\n"), "1 bad row: line 1"),
    ],
)
def test_a_few_bad_rows_stop_a_file_until_they_are_skipped(read, name, content, count):
    with pytest.raises(ReadingError, match=f"{count}.*skip_bad_rows=True"):
        read(content, name)
    with pytest.warns(UserWarning, match=f"skipped {count}"):
        graph = read(content, name, skip_bad_rows=True)
    assert graph.train.labels() == FACTS and f"{count[:9]}" in str(graph)
    assert len(graph.summary()["sources"]["train"]["bad_rows"]) == int(count[0])


def test_a_bad_rows_line_counts_the_lines_inside_quotes(read):
    with pytest.raises(ReadingError, match="line 4: the tail"):
        read('a,r,"b\nc"\n\nd,r,\n')


@pytest.mark.parametrize(
    "content",
    [
        "NA,r,null\nNone,r,7\n7.0,r,#1\n",
        "s,p,o,known\na,r,b,True\nb,r,c,False\n",
        "s,p,o,weight\na,r,b,1\nb,r,c,0\n",
        "s,p,o,since,remote\na,r,b,2001,yes\nb,r,c,2002,no\n",
        "s,p,o,environment\na,r,b,test\nb,r,c,dev\n",
        ",s,p,o\n0,a,r,b\n1,b,r,c\n",
        "from_user,relation,to_user\n1,r,2\n2,r,1\n",
        "employee_id,relation,manager_id\n1,r,2\n2,r,3\n",
        "user_id,relation,movie_id\n1,r,10\n2,r,11\n",
        "0,1,2\n1,0,2\n2,1,0\n",
        "b,r,c\n# of cases,r,b\n",
        "node1,knows,node2\nnode2,knows,node3\n",
        text("{},relation,{}\n", [(n, n + 1) for n in range(5)]),
        "head_id,relation,tail_id\n" + text("{},relation,{}\n", [(n, n + 1) for n in range(5)]),
        text(facts=[(f"a{n}", f"r{n}", f"b{n}") for n in range(6)]),
        text(facts=[(f"n{n}", f"r{n % 5}", f"n{n // 3}") for n in range(1, 60)]),
        text(facts=[(f"a{n}", f"r{n % 5}", f"b{n}") for n in range(30)]),
    ],
)
def test_no_false_alarm(read, content):
    graph = read(content)
    has_header = graph.summary()["sources"]["train"]["header"]
    assert len(graph.train) == content.count("\n") - has_header and graph.split_column is None
    assert has_header == any(word in content.split("\n")[0] for word in ("s,p,o", "_"))


@pytest.mark.parametrize("seed", range(30))
def test_no_false_alarm_on_random_graphs(read, seed):
    random = np.random.default_rng(seed)
    entities, relations, size = random.integers([10, 1, 30], [300, 40, 600])
    ids = (random.random((size, 3)) ** 2 * [entities, relations, entities]).astype(int)
    row = "{}\t{}\t{}\n" if seed % 2 else "e{} r{} e{}\n"
    assert len(read(text(row, ids)).train) == len(np.unique(ids, axis=0))


def test_the_summary_lists_what_was_left_out(read):
    graph = read("Title\ns,p,o,when\n# a note\n" + text("{},{},{},2020\n"))
    assert "unused columns: 'when'; 1 line above the table skipped; 1 comment skipped" in str(graph)


@pytest.mark.parametrize(
    "content, flags",
    [
        ("Wer,Was,Wen\n" + text(), "--header"),
        (text("{0},{2},{1}\n"), "--columns 0,2,1"),
        ("s,p,o,is_true\n" + text("{},{},{},1\n") + "a,r,b,0\n", "--false-if is_true=0"),
        ("s,p,o,set\n" + text("{},{},{},train\n") + "t0,r0,t0,test\n", "--split-by set"),
        ("user_id,relation,movie_id\n1,r,2\n2,r,1\n", "--separate-ids"),
        ("1,r,2.0\n2,r,1.0\n", "--merge-decimals"),
        (text() + "a,r,#N/A\n", "--skip-bad-rows"),
    ],
)
def test_the_command_line_names_its_own_flag(write, capsys, content, flags):
    path = str(write(content))
    assert main(["inspect", path]) == 1
    *rows, error = capsys.readouterr().err.splitlines()
    assert error.startswith("Error: ") and f"pass {flags}." in error and len(rows) > 2
    assert main(["inspect", path, *flags.split()]) == 0
