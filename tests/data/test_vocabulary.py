import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgfit import KnowledgeGraph
from kgfit.data.keys import first_equal, occurs_in, row_keys
from kgfit.data.vocabulary import Vocabulary

quick = settings(max_examples=40, derandomize=True, deadline=None)


@pytest.mark.slow
@quick
@given(st.lists(st.text(), min_size=1, unique=True), st.data())
def test_ids_and_labels_agree_with_a_list(labels, data):
    vocabulary = Vocabulary(labels)
    asked = data.draw(st.lists(st.sampled_from(labels)))
    ids = vocabulary.ids(asked)
    assert ids.dtype == np.int32 and ids.tolist() == [labels.index(label) for label in asked]
    assert vocabulary.take(ids) == asked and list(vocabulary) == labels


def test_repeated_lookups_in_a_large_vocabulary_keep_their_answers():
    labels = [f"{'aé東𝔘Z'[n % 5]}{n}" for n in range(60_000)] + ["one much longer label"]
    names = [None] * 59_998 + ["twin", "twin", "single"]
    vocabulary = Vocabulary(labels, names=names)
    for position in [*range(0, 60_000, 4_999), 60_000]:  # Scans at first, then binary searches.
        assert vocabulary.ids(labels[position]).tolist() == [position]
        assert vocabulary.ids("single").tolist() == [60_000]
        assert "" not in vocabulary and "\U0010ffff" not in vocabulary
        with pytest.raises(ValueError, match=f"'{labels[59_998]}', '{labels[59_999]}'"):
            vocabulary.ids("twin")
    with pytest.raises(ValueError, match="Did you mean 'one much longer label'"):
        vocabulary.ids("one much longr label")


def test_names_and_types():
    vocabulary = Vocabulary(["Q1", "Q2", "Q3"], "entity", ["Portugal", "Q1", None], ["a", "b", "a"])
    assert vocabulary.ids(["Portugal", "Q1"]).tolist() == [0, 0]
    assert vocabulary.display([2, 0]) == ["Q3", "Portugal"]
    assert vocabulary.of_type("a").tolist() == [0, 2]
    assert vocabulary == Vocabulary(["Q1", "Q2", "Q3"]) != Vocabulary(["Q2", "Q1", "Q3"])
    with pytest.raises(ValueError, match=r"Unknown entity 'Portugl'\. Did you mean 'Portugal'"):
        vocabulary.ids(["Q1", "Portugl"])
    with pytest.raises(ValueError, match="'a', 'b'"):
        vocabulary.of_type("c")
    with pytest.raises(ValueError, match="out of range"):
        vocabulary.take([-1])


def test_numbered_needs_no_memory_and_stops_at_32_bits():
    vocabulary = Vocabulary.numbered(2**31 - 1)
    assert vocabulary.ids(["2147483646", 7]).tolist() == [2**31 - 2, 7]
    assert vocabulary.display([5]) == ["5"] and vocabulary == Vocabulary.numbered(2**31 - 1)
    assert not any(label in vocabulary for label in ("007", "-1", "2147483647", "x"))
    with pytest.raises(ValueError, match="32-bit"):
        Vocabulary.numbered(2**31)


@quick
@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**30, 2**31 - 2])] * 3), min_size=2))
def test_keys_tell_rows_apart_even_where_they_would_overflow(rows):
    ids = np.array(rows, np.int32)
    assert first_equal(row_keys(*ids.T)).tolist() == [rows.index(row) for row in rows]
    assert occurs_in(ids[1:], ids[:1]).tolist() == [row == rows[0] for row in rows[1:]]


def test_an_entity_may_have_several_types():
    types = ["Person;Director", "x:Thing|x:Gene", "Person", None]
    vocabulary = Vocabulary(list("abcd"), types=types)
    assert vocabulary.of_type("Person").tolist() == [0, 2]
    assert vocabulary.of_type("x:Gene").tolist() == [1]
    assert vocabulary.distinct_types == ["Person", "Director", "x:Thing", "x:Gene"]


def test_the_ending_of_one_iri_resolves():
    vocabulary = Vocabulary(["http://x.test/a/W_1", "http://x.test/b/W_1", "http://x.test/c#W_2"])
    assert vocabulary.ids(["W_2", "b/W_1", "c#W_2"]).tolist() == [2, 1, 2]
    assert "_2" not in vocabulary and "b" not in Vocabulary(["a/b"])
    with pytest.raises(ValueError, match=r"ambiguous.*a/W_1.*b/W_1"):
        vocabulary.ids("W_1")


def test_resolve_gives_a_reason_for_each_failure():
    vocabulary = Vocabulary(["Q1", "Q2", "Q3"], names=["Portugal", "Paris", "Paris"])
    ids, reasons = vocabulary.resolve(["Q2", "Portugl", "Portugal", "Paris"])
    assert ids.tolist() == [1, -1, 0, -1] and list(reasons) == [1, 3]
    assert "Did you mean 'Portugal'" in reasons[1] and "'Q2', 'Q3'" in reasons[3]


def test_a_few_lookups_import_neither_pandas_nor_a_reader(tmp_path):
    KnowledgeGraph.from_triplets([("a", "r", "b")]).write(tmp_path)
    program = """
import sys, kgfit.data.graph
from kgfit.data.vocabulary import Vocabulary
kgfit.data.graph.KnowledgeGraph.read(sys.argv[1]).train.labels()
known = Vocabulary(["http://x.test/é", "b"], names=["n", "m"], types=["A;B", "B"])
known.ids(["n", "é", "b"]), known.display([0]), known.of_type("B"), known.resolve(["c"])
print({"pandas", "pyoxigraph", "python_calamine"} & set(sys.modules))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "set()\n"
    )


def test_a_few_repeats_among_many_keys():
    keys = np.random.default_rng(0).integers(0, 200_000, 2_000).tolist()
    assert 0 < len(keys) - len(set(keys)) < 20
    assert first_equal(np.array(keys)).tolist() == [keys.index(key) for key in keys]
