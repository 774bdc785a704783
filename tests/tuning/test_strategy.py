"""The strategy on made-up runs, whose scores and costs are formulas."""

import dataclasses
import math

import keras_tuner
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgfit.tuning.moves import ladder_of
from kgfit.tuning.strategy import Strategy

EPOCHS = 40


def make_space():
    hp = keras_tuner.HyperParameters()
    hp.Choice("model", ["complex", "rotate"])
    hp.Choice("dropout", [0.0, 0.1, 0.3, 0.5])
    hp.Float("learning_rate", 0.001, 1.0, sampling="log", default=0.1)
    hp.Choice("rotate/margin", [1, 2], parent_name="model", parent_values=["rotate"])
    hp.Choice("hidden_channels", [50, 100, 200, 400], default=100)
    return hp


def score_of(run):
    values = run.values
    size = 0.02 * math.log(run.epochs * values["hidden_channels"])
    misses = abs(values["dropout"] - 0.3) + 0.1 * abs(math.log10(values["learning_rate"] / 0.01))
    return 0.5 + size - misses - 0.1 * (values["model"] == "rotate")


def simulate(budget, epoch_seconds=0.5, setup_seconds=2.0, score=score_of):
    runs, left = [], budget
    while chosen := Strategy(make_space(), runs, EPOCHS, 8 * EPOCHS).next(budget, left):
        run, allowed = chosen
        costs = {"epoch_seconds": epoch_seconds * run.width / 100, "setup_seconds": setup_seconds}
        runs.append(dataclasses.replace(run, score=score(run), **costs))
        assert len(runs) == 1 or runs[-1].seconds <= allowed <= left
        left -= runs[-1].seconds
    return runs


def test_it_starts_from_the_defaults_climbs_on_short_runs_and_scales_up():
    first, *others = runs = simulate(600, epoch_seconds=1)
    defaults = {"model": "complex", "dropout": 0.0, "learning_rate": 0.1, "hidden_channels": 100}
    assert (first.values, first.epochs) == (defaults, EPOCHS)
    assert sum(run.is_short and run.epochs < EPOCHS for run in others) > 10
    best = max(runs, key=lambda run: run.score)
    assert (best.values["dropout"], best.values["learning_rate"]) == (0.3, 0.01)
    assert best.width > 100 and best.epochs >= EPOCHS


def test_a_move_that_gains_is_made_again_at_once():
    moves = [run.move for run in simulate(600, epoch_seconds=1)]
    assert moves[:6] == ["default", "shorten", "model rotate", *["dropout up"] * 3]


def test_only_active_settings_have_values():
    runs = simulate(600)
    assert {(r.values["model"], "rotate/margin" in r.values) for r in runs} == {
        ("complex", False),
        ("rotate", True),
    }


def test_runs_are_not_shortened_where_enough_whole_ones_fit():
    assert min(run.epochs for run in simulate(600, epoch_seconds=0.4)) == EPOCHS


def test_no_short_run_starts_without_the_time_to_finish():
    assert len(simulate(30, epoch_seconds=0.5, setup_seconds=4)) == 1


@settings(max_examples=25)
@given(st.floats(30, 2000), st.floats(0.01, 0.6), st.floats(1, 5), st.randoms(use_true_random=True))
def test_it_keeps_to_any_budget_and_repeats_no_run(budget, epoch_seconds, setup_seconds, random):
    runs = simulate(budget, epoch_seconds, setup_seconds, lambda run: random.random())
    assert sum(run.seconds for run in runs) <= budget
    assert len({(*run.values.items(), run.epochs) for run in runs}) == len(runs)
    assert max(run.epochs for run in runs) <= 8 * EPOCHS


@pytest.mark.parametrize(("low", "high"), [(1, 2), (16, 1000)])
def test_a_range_of_whole_numbers_has_whole_steps(low, high):
    hp = keras_tuner.HyperParameters()
    hp.Int("negatives", low, high, sampling="log")
    ladder = ladder_of(hp.space[0])
    assert (ladder[0], ladder[-1]) == (low, high) and {type(value) for value in ladder} == {int}


def test_the_default_is_scaled_up_where_short_runs_mislead():
    def score(run):
        dropout, size = run.values["dropout"], run.epochs * run.width
        gain = 0.02 * math.log(size) - 0.1 * (run.values["model"] == "rotate")
        return gain + (0.01 * dropout if run.epochs < EPOCHS else -dropout)

    runs = simulate(1200, epoch_seconds=2, score=score)
    best = max(runs, key=lambda run: run.score)
    assert best.values["dropout"] == 0 and best.score > runs[0].score
