import keras
import numpy as np
import pytest

import kgfit
from kgfit.evidence import Adjacency
from kgfit.evidence.examples import reciprocal_ranks
from kgfit.evidence.features import describe
from kgfit.evidence.validation import has_linked_pairs
from kgfit.training.reranker_steps import list_loss
from kgfit.training.reranking import fit_second_stage
from tests.evidence.graphs import KNOWS, TableEmbedding, random_facts, society


def mrr(stage, graph, embedding, facts):
    ids, scores = stage.shortlist(graph, embedding, facts[:, 0], facts[:, 1])
    is_answer = ids == facts[:, 2:]
    return reciprocal_ranks(scores, is_answer, (ids >= 0) & ~is_answer) / len(facts)


@pytest.mark.backend
def test_the_loss_is_a_weighted_softmax_against_the_other_candidates():
    scores = np.array([[2, 0.5, -1, 1, 9]], np.float32)
    targets = np.array([[1, 1, -3, -1, 0]], np.float32)
    loss = list_loss(*map(keras.ops.convert_to_tensor, (targets, scores)))
    odds = np.exp(scores[0])
    softmax = -np.log(odds[:2] / (odds[:2] + 3 * odds[2] + odds[3])).sum()
    binary = np.log1p(1 / odds[:2]).sum() + np.log1p(odds[2:4]) @ [3, 1]
    assert keras.ops.convert_to_numpy(loss) == pytest.approx([softmax + 0.03 * binary])


def test_linked_candidates_are_left_out_where_the_split_forbids_them():
    facts, num_nodes = society(0)
    by_pair = kgfit.KnowledgeGraph.from_ids(num_nodes, 4, train=facts).split(valid=0.1, test=0.05)
    train, valid = np.asarray(by_pair.train), np.asarray(by_pair.valid)
    assert not has_linked_pairs(valid, Adjacency.of(train, num_nodes, 4))
    assert has_linked_pairs(facts[:60], Adjacency.of(facts[60:], num_nodes, 4))


@pytest.mark.slow
@pytest.mark.backend
def test_a_seed_fixes_the_result_and_keras_gives_numpys_scores():
    facts, num_nodes = society(0)
    embedding = TableEmbedding(num_nodes, 4)
    first, again, other = (
        fit_second_stage(facts[110:], facts[:110], num_nodes, 4, embedding, seed)
        for seed in (1, 1, 2)
    )
    np.testing.assert_equal(first.stage.arrays(), again.stage.arrays())
    assert not np.array_equal(first.stage.network.weights.first, other.stage.network.weights.first)
    graph = Adjacency.of(facts[110:], num_nodes, 4)
    for first_stage in (embedding, None):
        lists = describe(graph, first.stage.rules, first_stage, *facts[:9, :2].T)
        inputs = lists.roles, lists.features, lists.leading_rules, np.full(9, lists.has_embedding)
        expected = first.stage.network.scores(lists, slice(None), slice(None))
        np.testing.assert_allclose(keras.ops.convert_to_numpy(first(inputs)), expected, atol=1e-3)


@pytest.mark.slow
def test_a_random_graph_stays_at_chance():
    train, valid, test = np.split(random_facts(0, 300, 3, 3000), [2200, 2500])
    embedding = TableEmbedding(300, 3, knows=train, lift=5)
    stage = fit_second_stage(train, valid, 300, 3, embedding).stage
    chance = np.mean(1 / np.arange(1, 301))
    assert stage.verdict.reranked_mrr < 1.6 * chance
    assert mrr(stage, Adjacency.of(train, 300, 3), embedding, test) < 1.6 * chance


@pytest.mark.slow
@pytest.mark.parametrize("num_valid", [0, 30, 300])
def test_an_embedding_that_knows_more_than_the_graph_is_heeded(num_valid):
    facts = random_facts(0, 300, 3, 3000)
    train, valid, test = facts[:2200], facts[2200 : 2200 + num_valid], facts[2500:]
    embedding = TableEmbedding(300, 3, knows=facts, lift=8)
    stage = fit_second_stage(train, valid, 300, 3, embedding).stage
    assert stage.verdict.num_facts == num_valid
    assert mrr(stage, Adjacency.of(train, 300, 3), embedding, test) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("has_embedding", [True, False])
def test_a_missing_reverse_comes_first_after_a_split_by_pair(has_embedding):
    facts, num_nodes = society(0, people=400)
    missing = np.flatnonzero((facts[:, 1] == KNOWS) & (facts[:, 0] < facts[:, 2]))
    missing = missing[np.unique(facts[missing, 0], return_index=True)[1]][:15]
    known = np.delete(facts, missing, axis=0)
    split = kgfit.KnowledgeGraph.from_ids(num_nodes, 4, train=known).split(valid=0.1, test=0.05)
    embedding = TableEmbedding(num_nodes, 4, facts[missing], lift=-20) if has_embedding else None
    stage = fit_second_stage(split.train, split.valid, num_nodes, 4, embedding).stage
    assert mrr(stage, Adjacency.of(known, num_nodes, 4), embedding, facts[missing]) == 1


@pytest.mark.slow
def test_two_hundred_facts_without_validation_are_enough():
    facts, num_nodes = society(0, people=60, towns=12, countries=4)
    missing = np.flatnonzero(facts[:, 1] == 2)[:10]
    train = np.delete(facts, missing, axis=0)
    steps = []
    reranker = fit_second_stage(train, train[:0], num_nodes, 4, None, 0, lambda *s: steps.append(s))
    assert len(train) < 250
    assert mrr(reranker.stage, Adjacency.of(train, num_nodes, 4), None, facts[missing]) == 1
    assert "not measured" in str(reranker.verdict)
    assert all(0 <= done <= total for _, done, total in steps)
    assert steps[-1][1] == steps[-1][2]


@pytest.mark.slow
@pytest.mark.parametrize("facts", [[(0, 0, 1)], [(0, 0, 0), (1, 0, 2), (1, 0, 2)]])
def test_a_graph_with_nothing_to_learn_still_answers(facts):
    facts = np.array(facts)
    stage = fit_second_stage(facts, np.array([(2, 1, 0)]), 3, 2, TableEmbedding(3, 2)).stage
    ids, scores = stage.shortlist(Adjacency.of(facts, 3, 2), TableEmbedding(3, 2), [2], [0])
    assert ids[0, 0] >= 0
    assert np.isfinite(scores[ids >= 0]).all()
