"""Labels stay text in each format, and kgfit reads them back as they were."""

import csv

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from kgfit import KnowledgeGraph
from kgfit.storage import tables, workbook

PIECES = [
    *"=+-@＝'\",;|#?\\<>& \t\r\n\x1b\xa0\ufeffé😀a1",
    "007",
    "2.0",
    "1e5",
    "NA",
    "#N/A",
    "\\N",
]
PIECES += ["TRUE", "head", "_x000D_", "<r>", "</r>", "2020-01-02", "http://a.b/c", "_:b0", "{=1}"]
pieces = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
labels = (pieces | st.text(min_size=1)).filter(str.strip)


def facts_table(facts):
    head, relation, tail = zip(*facts, strict=True)
    figures = {"rank": np.arange(len(facts)) + 1, "score": np.ones(len(facts), np.float32)}
    return pa.table({"head": head, "relation": relation, "tail": tail, **figures})


@pytest.mark.parametrize("suffix", tables.SUFFIXES)
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(labels, labels, labels), min_size=1, max_size=6, unique=True))
@example([("@Peru", "'@Peru", "''=1"), ("007", "<r>x</r>", " a ")])
def test_any_labels_read_back_the_same(tmp_path_factory, suffix, facts):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    tables.write(facts_table(facts), path)
    assert KnowledgeGraph.from_file(path).train.labels() == facts


@settings(derandomize=True, max_examples=60)
@given(st.lists(labels, min_size=1))
def test_no_cell_of_a_csv_is_a_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    tables.write(pa.table({"label": cells}), path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbflabel\n")
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if row["label"].lstrip().startswith(tuple("=+-@")):
                assert row["label"][1:].replace(".", "", 1).isdigit()


def test_a_workbook_holds_text_numbers_and_no_formula_or_link(tmp_path):
    columns = {"label": ["=1+1", "{=1}", "007", "http://a.b"], "known": [True, False, None, True]}
    scores = np.float32([0.1, -2.5, 3, 4])
    tables.write(pa.table(columns | {"score": scores}), path := tmp_path / "t.xlsx")
    sheet = load_workbook(path).active
    assert list(sheet.values) == [
        ("label", "known", "score"),
        ("=1+1", True, 0.1),
        ("{=1}", False, -2.5),
        ("007", None, 3),
        ("http://a.b", True, 4),
    ]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (np.zeros(2**20, np.int8), "holds 1,048,575 rows"),
        (["a", "b" * 2**15], "holds 32,767 characters"),
        (["😀" * 2**14], "has 32,768"),
    ],
)
def test_a_table_that_excel_would_cut_short_is_refused(column, cause):
    with pytest.raises(ValueError, match=rf"{cause}.*\.csv"):
        workbook.check_limits(pa.table({"label": column}))
