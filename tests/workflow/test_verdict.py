"""The verdict on ranks whose truth is known, because they are drawn here."""

import numpy as np
import pytest

import kgfit
from kgfit.workflow import Plan, assess, train
from kgfit.workflow.verdict import Contest


def verdict(random, model, popularity, entities, other=None):
    count = len(model)
    facts = random.integers(entities, size=(count, 3))
    baselines = {"popularity": popularity, "other": popularity if other is None else other}
    contest = Contest(facts, np.full((count, 2), entities), model, baselines)
    return contest.verdict(np.ones(count, bool))


def random_graph(seed, entities, relations, facts):
    rows = np.random.default_rng(seed).integers([entities, relations, entities], size=(facts, 3))
    labels = [(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in rows]
    return kgfit.KnowledgeGraph.from_triplets(labels).split(0.05, 0.1, seed)


@pytest.mark.parametrize("entities", [10, 100, 10_000])
@pytest.mark.parametrize("count", [1, 3, 30, 1000])
def test_a_random_order_never_wins_even_against_baselines_that_only_tie(entities, count):
    random, tied = np.random.default_rng(0), np.full((count, 2), (entities + 1) / 2)
    for _ in range(50):
        ranks = random.integers(1, entities + 1, (count, 2))
        assert "learned nothing" in verdict(random, ranks, tied, entities)


@pytest.mark.parametrize("count", [10, 100, 1000])
def test_a_model_that_knows_only_popularity_never_wins(count):
    random = np.random.default_rng(0)
    for _ in range(200):
        model, popularity = random.zipf(1.5, (2, count, 2)).clip(max=500)
        assert "beats" not in verdict(random, model, popularity, 500)


def test_a_better_model_wins_and_a_worse_one_loses():
    random = np.random.default_rng(0)
    good, fair, poor = (random.integers(1, worst, (100, 2)) for worst in (4, 10, 300))
    lead = (1 / good - 1 / fair).mean()
    assert verdict(random, good, poor, 300, fair) == (
        f"The model beats the best baseline, other, by {lead:.3f} MRR."
    )
    assert verdict(random, fair, poor, 300, good) == (
        f"The model loses to the other baseline by {lead:.3f} MRR."
    )
    assert "level with" in verdict(random, good, poor, 300, good)


def test_a_few_high_ranks_show_learning_but_prove_no_win():
    ranks = np.array([[1, 4], [9, 2], [30, 12], [1, 1]])
    words = verdict(np.random.default_rng(0), ranks, np.full((4, 2), 50), 1000)
    assert "above the popularity baseline, but that may be luck" in words


def test_facts_that_cannot_be_answered_do_not_count():
    facts, ranks = np.arange(150).reshape(50, 3), np.repeat([[1, 1], [50, 50]], 25, axis=0)
    contest = Contest(facts, np.full((50, 2), 100), ranks, {"popularity": np.full((50, 2), 50)})
    words = contest.verdict(np.arange(50) >= 25)
    assert "learned nothing" in words and "leaves out 25 of 50 facts" in words


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_real_model_wins_on_a_random_graph(seed):
    graph = random_graph(seed, 100, 3, 1000)
    _, trained = train(graph, Plan(options={"hidden_channels": 8}, recipe={"epochs": 5}))
    untrained = assess(kgfit.TransE.from_graph(graph, hidden_channels=8, seed=seed))
    assert "learned nothing" in trained["verdict"] and "learned nothing" in untrained["verdict"]
