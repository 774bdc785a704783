import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from kgfit.evidence import Adjacency, SecondStage, Verdict
from tests.evidence.graphs import CITIZEN_OF, KNOWS, RELATIONS, society


def some_queries(graph, count=70):
    random = np.random.default_rng(0)
    return random.integers(graph.num_nodes, size=count), random.integers(8, size=count)


def test_missing_facts_come_first_from_either_end(fitted):
    people, roles, countries = fitted.test.T
    ids, _ = fitted.stage.shortlist(fitted.graph, fitted.embedding, people, roles)
    assert np.array_equal(ids[:, 0], countries)
    ids, _ = fitted.stage.shortlist(fitted.graph, fitted.embedding, countries, roles + 4)
    missing = Adjacency.of(np.vstack([fitted.valid, fitted.test]), fitted.graph.num_nodes, 4)
    assert missing.holds(countries, roles + 4, ids[:, :1]).all()


def test_it_ranks_a_graph_of_other_entities(fitted):
    facts, num_nodes = society(1, people=220, towns=45, countries=15)
    missing = np.flatnonzero(facts[:, 1] == CITIZEN_OF)[:20]
    graph = Adjacency.of(np.delete(facts, missing, axis=0), num_nodes, 4)
    ids, _ = fitted.stage.shortlist(graph, None, *facts[missing, :2].T)
    assert np.array_equal(ids[:, 0], facts[missing, 2])
    with pytest.raises(ValueError, match="for 4 relations, but the graph has 5"):
        fitted.stage.shortlist(Adjacency.of(facts, num_nodes, 5), None, [0], [0])


@pytest.mark.parametrize("has_embedding", [True, False])
def test_a_shortlist_is_sorted_new_and_its_own(fitted, has_embedding):
    graph, embedding = fitted.graph, fitted.embedding if has_embedding else None
    anchors, roles = some_queries(graph)
    ids, scores = fitted.stage.shortlist(graph, embedding, anchors, roles)
    assert not graph.holds(anchors, roles, ids).any()
    assert (scores[:, :-1] >= scores[:, 1:]).all()
    assert np.array_equal(ids < 0, np.isinf(scores))
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in ids)
    for row in (0, 33, 69):
        alone = fitted.stage.shortlist(graph, embedding, anchors[[row]], roles[[row]])
        assert np.array_equal(alone[0][0], ids[row])
        assert np.array_equal(alone[1][0], scores[row])
    places = [5, 0, 5, 90, -1]
    given = fitted.stage.scores(graph, embedding, anchors, roles, ids[:, places])
    np.testing.assert_allclose(given, scores[:, places], atol=1e-4)


def test_scores_tell_a_sure_answer_from_a_guess(fitted):
    people, roles, _ = fitted.test.T
    _, sure = fitted.stage.shortlist(fitted.graph, fitted.embedding, people, roles)
    _, guessed = fitted.stage.shortlist(fitted.graph, fitted.embedding, people, roles * 0 + KNOWS)
    assert np.median(sure[:, 0]) > 0 > guessed[:, 0].max()


def test_standing_aside_keeps_the_embeddings_order(fitted):
    stage = replace(fitted.stage, verdict=Verdict(0.5, 0.4, 10))
    anchors, roles = fitted.test[:, 0], fitted.test[:, 1]
    ids, _ = stage.shortlist(fitted.graph, fitted.embedding, anchors, roles)
    expected, *_ = fitted.embedding.top(anchors, roles, ids.shape[1], fitted.graph)
    assert (ids[:, :10] >= 0).all()
    assert np.array_equal(ids[ids >= 0], expected[ids >= 0])
    assert "stands aside" in str(stage.verdict)


@pytest.mark.parametrize("verdict", [Verdict(0.5, 0.4, 10), Verdict(0.4, 0.5, 10)])
def test_a_missing_reverse_comes_first(fitted, verdict):
    train = fitted.train
    missing = np.flatnonzero((train[:, 1] == KNOWS) & (train[:, 0] < train[:, 2]))
    missing = missing[np.unique(train[missing, 0], return_index=True)[1]][:20]
    graph = Adjacency.of(np.delete(train, missing, axis=0), fitted.graph.num_nodes, 4)
    stage = replace(fitted.stage, verdict=verdict)
    ids, _ = stage.shortlist(graph, fitted.embedding, *train[missing, :2].T)
    assert np.array_equal(ids[:, 0], train[missing, 2])


def test_no_queries_and_no_facts(fitted):
    none = np.zeros(0, np.int32)
    assert len(fitted.stage.shortlist(fitted.graph, fitted.embedding, none, none)[0]) == 0
    empty = Adjacency.of(none, 3, 4)
    assert (fitted.stage.shortlist(empty, None, [0], [1])[0] == -1).all()
    assert np.isfinite(fitted.stage.scores(empty, None, [0], [1], np.array([[2]]))).all()


def test_arrays_give_the_same_stage(fitted):
    loaded = SecondStage.from_arrays(fitted.stage.arrays())
    arguments = fitted.graph, fitted.embedding, *some_queries(fitted.graph)
    assert np.array_equal(loaded.shortlist(*arguments), fitted.stage.shortlist(*arguments))
    assert loaded.verdict == fitted.stage.verdict
    assert loaded.rules.table(RELATIONS) == fitted.stage.rules.table(RELATIONS)


def test_damaged_arrays_are_refused(fitted):
    arrays = fitted.stage.arrays()
    for name, array in arrays.items():
        wrong = np.full_like(array, 10**6 if array.dtype.kind == "i" else np.nan)
        for damaged in (wrong, array[:-1]):
            with pytest.raises(ValueError, match="damaged"):
                SecondStage.from_arrays(arrays | {name: damaged})


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_a_forked_worker_give_the_same_answers(fitted):
    def answer(*_):
        return fitted.stage.shortlist(fitted.graph, None, *some_queries(fitted.graph, 150))[0]

    expected = answer()
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(ids, expected) for ids in pool.map(answer, range(3)))
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        results = context.Queue()
        worker = context.Process(target=lambda: results.put(answer()), daemon=True)
        worker.start()
        assert np.array_equal(results.get(timeout=60), expected)
        worker.join()
