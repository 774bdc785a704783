import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgfit
from kgfit.data.knowledge import FactIndex, Knowledge

facts = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(0, 4)), max_size=12)


def as_array(rows):
    return np.array(rows, "int32").reshape(-1, 3)


def as_set(index):
    return set(map(tuple, index.facts.tolist()))


@given(facts, facts)
def test_an_index_behaves_as_a_set(first, second):
    index = FactIndex(as_array(first), 5, 2)
    assert len(index) == len(set(first))
    assert index.contains(as_array(second)).tolist() == [fact in first for fact in second]
    assert as_set(index.union(as_array(second))) == {*first, *second}
    assert index.facts[index.positions(as_array(first))].tolist() == as_array(first).tolist()


@given(facts)
def test_an_index_gives_the_answers_of_both_sides(rows):
    anchors, relations = np.indices((5, 4)).reshape(2, -1)
    queries, answers = FactIndex(as_array(rows), 5, 2).answers(anchors, relations)
    found = list(zip(anchors[queries], relations[queries], answers, strict=True))
    assert found == sorted({*rows, *((t, r + 2, h) for h, r, t in rows)})


@given(facts, st.lists(facts, max_size=6))
def test_batches_add_to_the_training_facts(train, batches):
    knowledge = Knowledge(kgfit.KnowledgeGraph.from_ids(5, 2, as_array(train)))
    for batch in batches:
        knowledge = knowledge.after_batch(as_array(batch))
    assert as_set(knowledge.training) == set(train).union(*batches)


def test_degrees_count_training_facts_only():
    splits = as_array([(0, 0, 1), (0, 1, 2)]), as_array([(3, 0, 4)]), as_array([(4, 0, 0)])
    knowledge = Knowledge(kgfit.KnowledgeGraph.from_ids(5, 2, *splits))
    assert knowledge.degrees.tolist() == [2, 1, 1, 0, 0]
    assert len(knowledge.known) == 4


def test_fitted_facts_that_differ_from_train_are_written_and_read(tmp_path):
    graph = kgfit.KnowledgeGraph.from_ids(5, 2, as_array([(0, 0, 1), (0, 1, 2)]))
    Knowledge(graph).after_fitting(as_array([(0, 0, 1), (3, 1, 4)])).write(tmp_path)
    assert as_set(Knowledge.read(tmp_path).training) == {(0, 0, 1), (3, 1, 4)}


def test_a_graph_whose_keys_would_overflow_is_refused():
    with pytest.raises(ValueError, match="2,147,483,647 entities and 2 relations"):
        FactIndex(as_array([]), 2**31 - 1, 2)
