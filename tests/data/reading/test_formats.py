"""Each format, written by its own library where there is one, gives the same facts."""

import gzip
import io
import json
import sys
import zipfile

import networkx as nx
import openpyxl
import pandas as pd
import pyoxigraph
import pytest

from kgfit import KnowledgeGraph
from kgfit.data.reading import files, input_files

ROWS = [("amber", "shades", "birch"), ("birch", "feeds", "7"), ("7", "shades", "São")]
HEADER = ["head", "relation", "tail"]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
WOOD = "http://wood.example/"
IRIS = sorted(tuple(WOOD + cell for cell in row) for row in ROWS)
TURTLE = f"@prefix : <{WOOD}> .\n" + "".join(":{} :{} :{} .\n".format(*row) for row in ROWS)
TURTLE += ':amber <http://www.w3.org/2000/01/rdf-schema#label> "Bernstein"@de, "Amber"@en .'
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:w="w:"'


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([7 if cell == "7" else cell for cell in row])
    book.save(buffer)
    return buffer.getvalue()


def network(keyed=False):
    graph = nx.MultiDiGraph()
    for head, relation, tail in ROWS:
        graph.add_edge(head, tail, **{"key" if keyed else "relation": relation})
    graph.add_node("amber", name="Amber", type="Tree;Shrub")
    graph.add_node("alone")
    return graph


def records(*keys):
    return [dict(zip(keys, row, strict=True)) for row in ROWS]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.xlsx", lambda: workbook(a=ROWS)),
        ("a.xlsx", lambda: workbook(notes=[["Read me"]], a=[["Title"], [], HEADER, *ROWS], b=[])),
        ("a.xlsx", lambda: workbook(a=[[None, *(f"{it} " for it in row)] for row in ROWS])),
        ("a.json", lambda: FRAME.to_json()),
        ("a.json", lambda: FRAME.to_json(orient="split")),
        ("a.json", lambda: FRAME.to_json(orient="records", indent=1)),
        ("a.json", lambda: json.dumps({"version": 1, "triples": ROWS})),
        ("a.json", lambda: json.dumps([HEADER, *ROWS])),
        ("a.sif", lambda: "amber shades birch\nalone\nbirch feeds 7\n7  shades São\n"),
        ("a.zip", lambda: gzip.compress(FRAME.to_csv().encode())),
    ],
)
def test_tables(read, name, content):
    assert read(content(), name).train.labels() == ROWS


def test_a_workbook_in_doubt(read):
    content = workbook(nodes=[["id", "name"], ["a", "b"]], edges=ROWS)
    with pytest.raises(ValueError, match=r"'nodes', 'edges'.*sheet="):
        read(content, "a.xlsx")
    assert "Not read: nodes" in str(read(content, "a.xlsx", sheet="Edges"))
    with pytest.raises(ValueError, match="row 4: the tail is #N/A"):
        read(workbook(a=[*ROWS, ["a", "r", "#N/A"]]), "a.xlsx")


def test_several_targets_and_long_separators(read):
    assert read("a pp b c\n", "a.sif").train.labels() == [("a", "pp", "b"), ("a", "pp", "c")]
    for separator in ("::", "§", " ||| "):
        content = "".join(separator.join(row) + "\n" for row in ROWS)
        assert read(content, separator=separator).train.labels() == ROWS


APOC = '"_id","_labels","name","type","_start","_end","_type"\n"amber",":Tree:Shrub","Amber",x,,,\n'
APOC += "alone,:Tree,,,,,\n" + "".join(",,,,{0},{2},{1}\n".format(*row) for row in ROWS)
AMBER = {"id": "amber", "name": "Amber", "category": ["Tree", "Shrub"]}
APOC_LINES = [
    {"type": "node", "id": "amber", "labels": ["Tree", "Shrub"], "properties": {"name": "Amber"}},
    {"type": "node", "id": "alone", "labels": []},
    *(
        {"type": "relationship", "label": r, "start": {"id": h}, "end": {"id": t}}
        for h, r, t in ROWS
    ),
]


@pytest.mark.parametrize(
    "name, content",
    [
        (None, network),
        (None, lambda: network(keyed=True)),
        ("a.graphml", lambda: "\n".join(nx.generate_graphml(network()))),
        ("a.xml", lambda: "\n".join(nx.generate_graphml(network(keyed=True)))),
        ("a.json", lambda: json.dumps(nx.node_link_data(network(), edges="links"))),
        ("a.json", lambda: json.dumps(nx.node_link_data(network(keyed=True), edges="edges"))),
        ("a.json", lambda: json.dumps(nx.cytoscape_data(network()))),
        (
            "kgx.json",
            lambda: json.dumps(
                {
                    "nodes": [AMBER, {"id": "alone"}],
                    "edges": records("subject", "predicate", "object"),
                }
            ),
        ),
        (
            "obo.json",
            lambda: json.dumps(
                {
                    "graphs": [
                        {
                            "nodes": [
                                {"id": "amber", "lbl": "Amber", "type": "Shrub"},
                                {"id": "alone"},
                            ],
                            "edges": records("sub", "pred", "obj"),
                        }
                    ]
                }
            ),
        ),
        ("apoc.csv", lambda: APOC),
        ("apoc.json", lambda: "\n".join(map(json.dumps, APOC_LINES))),
    ],
)
def test_graphs_bring_their_names_and_types(read, name, content):
    graph = read(content(), name) if name else KnowledgeGraph.from_triplets(content())
    assert sorted(graph.train.labels()) == sorted(ROWS)
    assert graph.entities.display(graph.entities.of_type("Shrub")) == ["Amber"]
    assert "1 node in no fact" in str(graph)


@pytest.mark.parametrize(
    "form, name", [("TURTLE", "a.owl"), ("RDF_XML", "a.owl"), ("JSON_LD", "a.json")]
)
def test_rdf_brings_its_labels(read, form, name):
    quads = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    graph = read(pyoxigraph.serialize(quads, format=getattr(pyoxigraph.RdfFormat, form)), name)
    assert sorted(graph.train.labels()) == IRIS and graph.summary()["literals"] == 2
    assert ("Amber", "shades", "birch") in graph.train


@pytest.mark.parametrize("form", ["JSON", "XML", "TSV", "CSV"])
def test_the_literals_of_sparql_results_are_no_entities(read, form):
    store = pyoxigraph.Store()
    store.load(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    results = store.query("SELECT ?s ?p ?o { ?s ?p ?o }")
    graph = read(results.serialize(format=getattr(pyoxigraph.QueryResultsFormat, form)), "results")
    assert sorted(graph.train.labels()) == IRIS and graph.summary()["literals"] == 2


def test_the_literals_of_kgtk_are_no_entities(read):
    tails = [
        "Q2",
        "'eins'@de",
        "'one'@en",
        "^1897-06-19T00:00:00Z/11",
        "-7.5Q11573",
        '"Q1"',
        "@4/5",
    ]
    graph = read("node1\tlabel\tnode2\n" + "".join(f"Q1\tlabel\t{it}\n" for it in tails))
    assert graph.train.labels() == [("Q1", "label", "Q2")] and graph.entities.display([0]) == [
        "one"
    ]
    assert len(read("node1\tlabel\tnode2\n1\tr\t2\n1\tr\t@peru\n").train) == 2


def test_relative_iris_stay_as_written(read):
    assert read("@prefix : <#> . :a :p <b> .", "a.ttl").train.labels() == [("#a", "#p", "b")]


def test_xml_entities_and_encodings(read):
    content = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
        <!DOCTYPE rdf:RDF [<!ENTITY x "x:"> <!ENTITY y "&x;y/">]>
        <rdf:RDF {RDF}><rdf:Description rdf:about="&x;é"><w:p rdf:resource="&y;b"/>
        </rdf:Description></rdf:RDF>"""
    assert read(content.encode("latin-1"), "a.rdf").train.labels() == [("x:é", "w:p", "x:y/b")]


def test_blank_nodes_belong_to_their_file(write):
    first, second = (write(f"_:b0 <x:p> <x:{it}> . [] <x:q> _:b0 .", f"{it}/a.ttl") for it in "ab")
    graph = KnowledgeGraph.from_file(first)
    assert graph.extended(first).num_nodes == 3
    for new in (second, KnowledgeGraph.from_file(second).train):
        grown = graph.extended(new)
        assert grown.num_nodes == grown.extended(second).num_nodes == 6
        assert grown.encode(second).labels() == grown.train.labels()[2:]
    both = KnowledgeGraph.from_file([first, second])
    assert both.num_nodes == both.extended(first).num_nodes == 6


NESTED = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.txt", "format-version: 1.2\n\n[Term]\nid: W:1\n", "OBO"),
        ("a.gml", "graph [\n node [ id 1 ]\n]", "GML"),
        ("a.xml", '<gexf xmlns="x:"/>', "GEXF"),
        ("a.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML"),
        ("a.csv", "<!DOCTYPE html><html><br>", "HTML"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.csv", "山,位于,云\n".encode("gbk"), "(?s)encoding=.*gb18030 .*山,位于,云"),
        (
            "a.json",
            '{"@context": "urn:context", "@id": "x:a", "p": {"@id": "x:b"}}',
            "fetches nothing",
        ),
        (
            "a.rdf",
            f'<!DOCTYPE x [<!ENTITY e SYSTEM "other.xml">]><rdf:RDF {RDF}/>',
            "fetches nothing",
        ),
        ("a.rdf", f'<!DOCTYPE x [<!ENTITY e0 "ha">{NESTED}]><rdf:RDF {RDF}/>', "expands"),
        (
            "a.graphml",
            f'<!DOCTYPE x [<!ENTITY e0 "ha">{NESTED}]><graphml>&e12;</graphml>',
            "expands",
        ),
        ("a.ttl", "<a> <p> " + "<<( <a> <p> " * 200, "nests"),
        ("a.json", json.dumps({"@context": {f"t{n}": f"t{n + 1}:a" for n in range(200)}}), "limit"),
        ("a.graphml", '<graphml><edge id="e0" source="a" target="b"/></graphml>', "a relation"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_what_is_not_read_is_named(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_no_format_expands_without_bound(read, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION", 100_000)
    monkeypatch.setattr(files, "MOST_EXPANSION", 10)
    book, corners, padded = openpyxl.Workbook(), io.BytesIO(), io.BytesIO(workbook(a=ROWS))
    book.active["A1"] = book.active["ZZ9000"] = "a"
    book.save(corners)
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", b" " * 500_000)
    for name, content in [
        ("a.xlsx", corners.getvalue()),
        ("a.xlsx", padded.getvalue()),
        ("a.ttl", f"@prefix : <x:{'a' * 2000}> . " + ":a :p :b . " * 100),
        ("a.xml", f"<graphml><key id='a'><default>{'a' * 2000}</default></key>" + "<edge/>" * 100),
        ("a.sif", "a" * 2000 + " r" + " b" * 100),
    ]:
        with pytest.raises(ValueError, match="expands"):
            read(content, name)


def test_several_files_a_pattern_and_a_folder_of_parts(write, tmp_path):
    paths = [write(FRAME[n : n + 1].to_parquet(), f"out/part-{n}.parquet") for n in range(3)]
    write("", "out/_SUCCESS")
    for data in (paths, tmp_path / "out/*.parquet", tmp_path / "out", [*paths, paths[0]]):
        graph = KnowledgeGraph.from_file(data)
        assert graph.train.labels() == ROWS and input_files(data) == paths
        digests = {it["path_digest"] for it in graph.summary()["sources"].values()}
        assert len(digests) == 3 and tmp_path.name not in json.dumps(graph.summary())
    assert KnowledgeGraph.from_folder(tmp_path / "out").train.labels() == ROWS
    with pytest.raises(FileNotFoundError):
        KnowledgeGraph.from_file(tmp_path / "*.csv")


def test_a_column_in_the_names_of_folders(write, tmp_path):
    FRAME.to_parquet(
        tmp_path / "out", partition_cols=["relation"], basename_template="part-{i}.parquet"
    )
    assert sorted(KnowledgeGraph.from_folder(tmp_path / "out").train.labels()) == sorted(ROWS)


def test_standard_input(monkeypatch):
    packed = gzip.compress(FRAME.to_csv(index=False).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert KnowledgeGraph.from_file("-").train.labels() == ROWS
