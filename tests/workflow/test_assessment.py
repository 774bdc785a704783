import json

import numpy as np
import pytest
from scipy import stats

import kgfit
from kgfit.workflow import assess
from kgfit.workflow.verdict import interval


@pytest.fixture(scope="module")
def assessment(trained):
    return assess(trained("complex"))


def test_the_metrics_are_those_of_evaluate(assessment, trained, tiny):
    expected = trained("complex").evaluate(tiny.test, return_dict=True, verbose=0)
    assert {name: assessment["model"][name] for name in expected} == expected
    assert json.loads(json.dumps(assessment)) == assessment


def test_the_breakdowns_add_up_to_the_whole(assessment):
    mrr = assessment["model"]["mrr"]
    relations, degrees = assessment["by_relation"], assessment["by_degree"]
    assert sum(row["mrr"] * row["count"] for row in relations) == pytest.approx(6 * mrr)
    assert sum(row["mrr"]["model"] * row["queries"] for row in degrees) == pytest.approx(12 * mrr)
    shares = [row["share"]["model"] for row in assessment["by_rank"]]
    assert sum(shares) == pytest.approx(1)
    assert shares[0] == assessment["model"]["hits_at_1"]


def test_a_model_that_loses_is_said_to_lose():
    couples = [(f"a{n}", "married", f"b{n}") for n in range(30)]
    mirrored = [(b, relation, a) for a, relation, b in couples]
    graph = kgfit.KnowledgeGraph.from_triplets(couples + mirrored[:15], test=mirrored[15:])

    untrained = assess(kgfit.ComplEx.from_graph(graph, hidden_channels=4, seed=0))

    assert untrained["verdict"].startswith("The model loses to the reverse lookup baseline by 0.")
    assert "learned nothing" in untrained["verdict"]
    assert untrained["baselines"][1]["mrr"] == 1


@pytest.mark.parametrize("filtered", [True, False])
def test_chance_is_the_mean_over_every_place_of_the_answer(trained, tiny, filtered):
    known = {fact for split in (tiny.train, tiny.valid, tiny.test) for fact in split.labels()}
    places = [
        np.arange(1, 2 + sum(it != fact and not (filtered and it in known) for it in rivals))
        for fact in tiny.test.labels()
        for rivals in (
            [(entity, *fact[1:]) for entity in tiny.entities],
            [(*fact[:2], entity) for entity in tiny.entities],
        )
    ]
    chance = assess(trained("complex"), filtered=filtered)["baselines"][-1]
    assert chance["name"] == "chance"
    assert chance["mrr"] == pytest.approx(np.mean([(1 / it).mean() for it in places]))
    assert chance["hits_at_3"] == pytest.approx(np.mean([(it <= 3).mean() for it in places]))
    assert chance["mean_rank"] == pytest.approx(np.mean([it.mean() for it in places]))


@pytest.mark.filterwarnings("ignore:.*in no training fact")
def test_there_is_no_verdict_on_facts_that_cannot_be_answered():
    train = [(f"a{n}", "knows", f"a{n + 1}") for n in range(9)]
    test = [("a1", "knows", "stranger"), ("a2", "likes", "a5")]
    graph = kgfit.KnowledgeGraph.from_triplets(train, test=test)
    verdict = assess(kgfit.ComplEx.from_graph(graph, hidden_channels=4))["verdict"]
    assert verdict.startswith("There is no verdict")


def test_facts_that_were_trained_on_are_left_out(assessment, trained, tiny):
    with pytest.warns(UserWarning, match="Left out 88 facts that were trained on"):
        mixed = assess(trained("complex"), tiny.train.labels() + tiny.test.labels())
    assert mixed["model"] == assessment["model"]
    with pytest.raises(ValueError, match="trained on all 88"):
        assess(trained("complex"), tiny.train)


def test_a_sample_says_how_many_facts_it_ranked(trained):
    sampled = assess(trained("complex"), sample=4)
    assert sampled["facts"] == 6
    assert {row["count"] for row in [sampled["model"], *sampled["baselines"]]} == {4}


def test_the_interval_is_students_and_a_mirrored_fact_does_not_narrow_it():
    values = np.random.default_rng(0).random((20, 2))
    facts = np.array([(n, 0, n + 20) for n in range(20)])
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()

    assert interval(values, facts) == pytest.approx(expected)
    doubled = interval(np.tile(values, (2, 1)), np.concatenate([facts, facts[:, ::-1]]))
    assert doubled == pytest.approx(expected)
    assert interval(values[:1], facts[:1]) is None


def test_a_shared_model_says_that_it_cannot_tell_trained_facts(trained, tiny):
    with pytest.warns(UserWarning, match="trained on inflate the metrics"):
        assess(trained("complex").for_sharing(), tiny.train, baselines=False)


def test_baselines_rank_alike_on_any_number_of_cores(trained, monkeypatch):
    monkeypatch.setattr("kgfit.workflow.assessment._FACTS_FOR_A_CORE", 1)
    monkeypatch.setattr("kgfit.evidence.threads.num_cores", lambda: 1)
    alone = assess(trained("complex"))
    monkeypatch.setattr("kgfit.evidence.threads.num_cores", lambda: 4)
    assert assess(trained("complex")) == alone
