import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgfit import KnowledgeGraph
from kgfit.data.reading import files

ROWS = [("New York", "in", "USA"), ("007", "is", "NA"), ("São Paulo", "in", "Brazil")]


def text(row="{},{},{}\n"):
    return "".join(row.format(*cells) for cells in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        text().strip(),
        "| what | how | where |\n|---|:--:|---|\n" + text("| {} | {} | {} |\n"),
        text("{}|{}|{}\r"),
        "\ufeffsep=;\r\nHEAD;Relation;Tail\r\n" + text("{};{};{}\r\n") + ";;\r\n\r\n",
        "My facts,,\nExported by,Ann,\n,,\nfrom,type,to\n" + text(),
        "Facts, March 3, 2024\n\nhead,relation,tail\n" + text(),
        "My facts\n\n" + text("{}\t{}\t{}\n"),
        "# made, by, hand\n" + text("{},{},{}\n# a comment\n"),
        "\n\n" + text(" {} , {} ,{}\u00a0\n  \n"),
        text('"{}", "{}" , "{}"\n'),
        text('"{}"\t"{}"\t"{}"\n'),
        text('  "{}"   {}  {} \n'),
        text(",{},,{},{},\n"),
        text().replace("NA", "NA,,"),
        "head,relation,tail,note\n" + text().replace("NA", "NA,odd"),
        "city,Relation,country\n" + text(),
        ",a,relation,b\n" + text("0,{},{},{}\n"),
        text("head,relation,tail\n{},{},{}\n"),
        text("\ufeffhead,relation,tail\r\n{},{},{}\r\n"),
        text("\ufeff{},{},{}\n"),
        text("{}\t{}\t{}\r\n").encode("utf-16"),
        "\ufeff".encode("utf-16-be") + text().encode("utf-16-be"),
        "头实体,关系,尾实体\n" + text(),
        "Objeto;Sujeto;Predicado\n" + text("{2};{0};{1}\n"),
        "head_id:token\trelation_id:token\ttail_id:token\n" + text("{}\t{}\t{}\n"),
        "0,1,2\n" + text(),
        ",0,1,2\n" + text("7,{},{},{}\n"),
        "type:string,:END_ID,how:TYPE,:START_ID\n" + text("x,{2},{1},{0}\n"),
        "_start,_end,_type,type,start\n" + text("{0},{2},{1},x,y\n"),
        "s,p,o\n# seen Monday, Tuesday, Friday\n" + text() + "# 007,in,USA\n",
        "s,p,o,note\n" + text('{},{},{},"one\ntwo, three, four, five, six"\n'),
        "tail_id,Head ID,relation_id\n" + text("{2},{0},{1}\n"),
        "_id,_start,_end,_type\n" + text("1,{0},{2},{1}\n"),
        "id\tnode1\tlabel\tnode2\n" + text("e\t{}\t{}\t{}\n"),
        "relation,x_index,x_type,x_name,y_index,y_type,y_name\n" + text("{1},{0},a,x,{2},b,y\n"),
        "subject,predicate,object,start,end\n" + text("{},{},{},1990,2000\n"),
        "from,to,head_id,relation,tail_id\n" + text("1990,2000,{},{},{}\n"),
        "subject,object,_start,_end,_type\n" + text("x,y,{0},{2},{1}\n"),
        "id,type,start,end\n" + text("1,{1},{0},{2}\n"),
        "head,relation,tail,label\n" + text("{},{},{},1\n"),
        "t,r,h\n" + text("{2},{1},{0}\n"),
        "?a\t?b\t?c\n" + text("<{}>\t<{}>\t<{}>\n") + '<x>\t<y>\t"literal"@en\n',
        text('{{"o": "{2}", "s": "{0}", "p": "{1}", "more": [1]}}\n\n'),
    ],
)
def test_the_same_facts_however_they_were_saved(read, content):
    assert read(content).train.labels() == ROWS


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.text("ab é,;\"#'7", min_size=1)] * 3), min_size=1, unique=True),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, quoting):
    if quoting == csv.QUOTE_MINIMAL:  # Spaces survive only between quotes.
        rows = list(dict.fromkeys(tuple(cell.strip() or "x" for cell in row) for row in rows))
        if any(row[0].startswith("# ") for row in rows):  # Unquoted, that can be a comment.
            quoting = csv.QUOTE_ALL
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([("head", "relation", "tail"), *rows])
    assert KnowledgeGraph.from_file(path).train.labels() == rows


@pytest.mark.parametrize(
    "content, labels",
    [
        ('a,r,"two\nlines"\n', [("a", "r", "two\nlines")]),
        ('"Big" Ben,r,12"\n', [('"Big" Ben', "r", '12"')]),
        ("a, b, c\tr\td, e\n", [("a, b, c", "r", "d, e")]),
        ("a,r,b\ns,p,o\n", [("a", "r", "b"), ("s", "p", "o")]),
        ("kin,is,relation\na,is,b\n", [("kin", "is", "relation"), ("a", "is", "b")]),
        ("#tag,r,b\n", [("#tag", "r", "b")]),
        ("2\n0 1 5\n1 2 5\n", [("0", "5", "1"), ("1", "5", "2")]),
        ('{"s": "2020-01-01", "p": 7, "o": "x"}\n{"s": 1, "p": "r", "o": "x"}', None),
        ('<x:a> <x:p> _:b <x:g> .\n<x:a> <x:p> "c" .\n', [("x:a", "x:p", "_:b")]),
        ("@prefix : <x:> . :a :p [] .", [("x:a", "x:p", "_:facts.csv#0")]),
    ],
)
def test_labels_are_exact(read, content, labels):
    expected = labels or [("2020-01-01", "7", "x"), ("1", "r", "x")]
    assert read(content).train.labels() == expected


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "holds no facts"),
        ("a,b\nc,d\n", "relation"),
        ("New York,Paris\nSan Jose,Rome\n", "relation"),
        ("source,target,weight\na,b,0.5\n", "none names a relation"),
        ("source,target,date\na,b,1/31/2024\n", "none names a relation"),
        ("person,relation,company,from,to\na,r,b,1990,2000\n", "'person' could be the head"),
        ("drug,interaction,target,source\na,r,b,DrugBank\n", "'drug' could be the head"),
        ("Source,Target,Type,Id,Label\na,b,Directed,0,r\n", "'Type' does not seem"),
        ("subject,verb,object,label\na,r,b,1\n", "'label' does not seem"),
        ("head,relation,tail,label\na,r,b,1\na,r,c,0\n", "as false"),
        ("drug,disease,relation\na,b,r\na,c,r\n", "line 1 may be a header"),
        ("a,r,b,c\n", "Name three"),
        ("Title\n\na,r,b\n\nc,,d\n", "line 5: the relation is empty"),
        ("a,r,b\nc,r,d\ne,r\n", "line 3: the tail is empty"),
        ("a,r,b\nc,r,Lyon, FR\ne,r,f\n", "line 2 has more than 3 cells"),
        ('a,r,b\nc,r,"d\ne,r,f\ng,r,h\n', "line 2: a quote"),
        ("a,b;r;c,d\n", "separator="),
        ("a,r,b\nsource,type,target\nc,r,d\n", "header=False"),
        ("head,head,relation,tail\na,b,r,c\n", "two columns"),
        ("subject,predicate,object,negated\na,r,b,True\n", "negated"),
        (":START_ID(Person),:TYPE,:END_ID(Film)\n1,in,1\n", "id spaces"),
        ("head_type,head,relation,tail_type,tail\ndrug,0,r,gene,0\n", "different types"),
        ('{"s": "a", "p": "r", "o": "b"}\n{"s": ', "line 2"),
        ('{"s": "a", "p": "r", "o": ["b"]}', "text or whole numbers"),
        ("@prefix : <x:> .\n:a :p .", "not valid Turtle"),
        (text().encode("utf-16-be").replace(b"\xe3", b"a"), "encoding="),
        (b"PK\3\4 a workbook", "CSV"),
        pytest.param("a" * (9 << 20), "4 MiB", id="long line"),
        ("since,:END_ID,:TYPE\n1,b,r\n", "needs a head"),
        pytest.param("a," * 5_000 + "\n" * 5_000, "far more", id="wide and empty"),
        pytest.param("a," * 20_000, "limit", id="wide line"),
    ],
)
def test_a_doubtful_file_gets_a_message_and_never_a_guess(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_labels_that_differ_only_in_storage_are_one_label(read):
    graph = read("Sa\u0303o Paulo,in,a\nSão\u00a0Paulo,in,b\nsão paulo,in,c\n")
    assert [row[0] for row in graph.train.labels()] == ["Sa\u0303o Paulo"] * 2 + ["são paulo"]
    assert graph.entities.ids(["São Paulo", "São\u00a0Paulo"]).tolist() == [0, 0]


def test_options(read):
    content = "Title\nwho;whom;how;Score\n" + text("{0};{2};{1};0,5\n")
    graph = read(
        content.encode("utf-16"), columns=("Who", "how", 1), weight="score", encoding="utf-16"
    )
    assert graph.train.labels() == ROWS and graph.train.weights.tolist() == [0.5] * 3
    assert "semicolon-separated text; head = 'who', relation = 'how'" in str(graph)
    assert read("x:y:z\n" + text("{}:{}:{}\n"), separator=":", header=True).train.labels() == ROWS
    assert len(read("head,relation,tail\n", header=False).train) == 1
    with pytest.raises(ValueError, match="True or False"):
        read("who,how,whom\n" + text(), header=0)
    with pytest.raises(ValueError, match=r"no single column 'hwo'.*who, whom, how"):
        read(content, columns=("hwo", "how", "whom"))


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("facts.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "suffix, compress",
    [
        ("GZ", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compression_and_its_limit(read, monkeypatch, suffix, compress):
    name, packed = f"facts.csv.{suffix}", compress(text().encode())
    assert read(packed, name).train.labels() == ROWS
    with pytest.raises(ValueError, match="cannot be read"):
        read(packed[:-12], name)
    monkeypatch.setattr(files, "FREE_EXPANSION", 1_000)
    with pytest.raises(ValueError, match="expands more than"):
        read(compress(b"\n" * 200_000), name)


def test_parquet(read):
    frame = pd.DataFrame(ROWS, columns=["a", "b", "c"], index=[5, 3, 9])
    assert read(frame.to_parquet(), "facts.pq").train.labels() == ROWS
    with pytest.raises(ValueError, match="Parquet"):
        read(frame.to_parquet()[:-9], "facts.parquet")


def test_an_edge_list_with_weights_is_not_taken_for_facts(read):
    edges = "a,b,0.5\nb,c,1\n"
    with pytest.raises(ValueError, match="the last looks like a weight"):
        read(edges)
    assert read(edges, columns=(0, 1, 2)).train.labels()[0] == ("a", "b", "0.5")
    assert len(read("flu,code,487.1\ncold,code,460\n").train) == 2
