"""Ranks among each query's own negatives, against plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgfit
from kgfit.data.knowledge import FactIndex
from kgfit.inference.baselines import Popularity
from kgfit.inference.ranks import Ranking
from kgfit.inference.sampled import rank_among_negatives
from kgfit.inference.scorers import Scorer
from kgfit.models import ModelState
from tests import oracles


class Table(Scorer):
    """Reads scores from `[anchor, relation, answer]`, and notes what it was asked."""

    def __init__(self, scores):
        super().__init__(len(scores), scores.shape[1] // 2)
        self.table, self.asked = scores, []

    def scores(self, queries, candidates):
        self.asked.append(candidates[1:])
        return self.table[queries][:, candidates]


@pytest.fixture(scope="module")
def model(tiny):
    return oracles.randomized(kgfit.ComplEx.from_graph(tiny, hidden_channels=3, seed=0))


def by_loop(scores, answer, negatives, true):
    rivals = [scores[entity] for entity in negatives if entity not in true]
    return 1 + sum((score > scores[answer]) + (score == scores[answer]) / 2 for score in rivals)


@settings(max_examples=30)
@given(st.integers(0, 2**31), st.integers(1, 6), st.booleans(), st.booleans())
def test_ranks_equal_a_loop_and_no_true_answer_is_drawn(seed, size, filtered, drawn):
    random = np.random.default_rng(seed)
    facts = random.integers([size, 2, size], size=(12, 3)).astype(np.int32)
    scorer = Table(random.integers(3, size=(size, 4, size)).astype(float))
    negatives = 200 if drawn else random.integers(size, size=(12, 4))
    known = FactIndex(facts, size, 2) if filtered else None
    ranks = rank_among_negatives(scorer, facts, negatives, known)
    for rank, (head, relation, tail), asked in zip(ranks, facts, scorer.asked, strict=True):
        true = {t for h, r, t in facts if filtered and (h, r) == (head, relation)} | {tail}
        assert rank == by_loop(scorer.table[head, relation], tail, asked, true)
        if drawn and len(true) < size:
            assert set(asked) == set(range(size)) - true


@pytest.mark.backend
def test_every_entity_as_a_negative_gives_the_full_ranks(model, tiny):
    everyone = np.tile(np.arange(tiny.num_nodes), (len(tiny.test), 1))
    for filtered in (True, False):
        full = model.rank(tiny.test, filtered=filtered)
        both = {"head": everyone, "tail": everyone}
        listed = model.rank(tiny.test, filtered=filtered, negatives=both)
        np.testing.assert_array_equal(listed.values, full.values)


def test_each_side_takes_its_own_negatives_as_ids_or_labels(model, tiny):
    random, scores = np.random.default_rng(0), oracles.all_scores(model)
    heads, tails = random.integers(20, size=(6, 20)), random.integers(20, size=(6, 7))
    labels = [tiny.entities.take(row) for row in tails]
    ranks = model.rank(tiny.test, filtered=False, negatives={"tail": labels, "head": heads})
    expected = [
        [by_loop(scores[t, r + 3], h, of_head, {h}), by_loop(scores[h, r], t, of_tail, {t})]
        for (h, r, t), of_head, of_tail in zip(np.asarray(tiny.test), heads, tails, strict=True)
    ]
    np.testing.assert_array_equal(ranks.values, expected)
    alone = Ranking.checked(
        model.knowledge, tiny.test, side="tail", filtered=False, negatives=tails
    )
    some = alone.of(np.array([1, 4])).by(ModelState.of(model).scorer())
    np.testing.assert_array_equal(some.values[:, 0], ranks.values[[1, 4], 1])


def test_sampled_metrics_never_carry_the_names_of_full_ones(model, tiny, capsys):
    metrics = model.evaluate(tiny.test, negatives=20, return_dict=True, verbose=2)
    assert list(metrics) == [f"sampled_{name}" for name in model.metrics_names]
    assert capsys.readouterr().out.startswith("sampled_mrr")
    for part in model.evaluate(tiny.test, negatives=20, per_relation=True, verbose=0).values():
        assert set(part) == {*metrics, "count"}
    callback, logs = kgfit.callbacks.RankingMetrics(tiny.test, negatives=20), {}
    callback.set_model(model)
    callback.on_train_begin()
    callback.on_epoch_end(0, logs)
    assert logs == {f"val_{name}": value for name, value in metrics.items()}


def test_a_baseline_takes_the_same_test(model, tiny):
    everyone = np.tile(np.arange(tiny.num_nodes), (len(tiny.test), 1))
    baseline = Popularity(model.knowledge.training)
    listed = Ranking.checked(model.knowledge, tiny.test, side="head", negatives=everyone).by(
        baseline
    )
    full = Ranking.checked(model.knowledge, tiny.test, side="head").by(baseline)
    np.testing.assert_array_equal(listed.values, full.values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives": 0}, "from 1 to 65,536"),
        ({"negatives": 2.5}, "whole number"),
        ({"negatives": np.zeros((6, 2), int)}, "for each side"),
        ({"negatives": {"tail": np.zeros((6, 2), int)}}, "for each side"),
        ({"negatives": np.zeros((5, 2), int), "side": "tail"}, r"shape \(6, k\)"),
        ({"negatives": [1, 2], "side": "tail"}, r"shape \(6, k\)"),
        ({"negatives": np.full((6, 2), -1), "side": "tail"}, "out of range"),
        ({"negatives": 5, "candidates": [1]}, "not both"),
    ],
)
def test_bad_negatives_are_refused(model, tiny, options, message):
    with pytest.raises(ValueError, match=message):
        model.evaluate(tiny.test, **options)
