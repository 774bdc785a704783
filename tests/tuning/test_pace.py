"""`Pace` against a made-up clock."""

import types

import pytest

from kgfit.tuning import pace as module
from kgfit.tuning.pace import Pace, TooSlow


@pytest.fixture
def run(monkeypatch):
    """`run(seconds, ...)` plays epochs of these lengths, in 10 steps, after 2 s of compiling."""
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)

    def play(seconds, deadline, must_end=False):
        pace = Pace(deadline, must_end)
        pace.set_params({"epochs": len(seconds), "steps": 10})
        clock.now += 2
        for epoch, length in enumerate(seconds):
            pace.on_epoch_begin(epoch)
            for batch in range(10):
                clock.now += length / 10
                pace.on_train_batch_end(batch)
        return pace

    play.clock = clock
    return play


def test_a_slow_start_does_not_count_against_a_run_that_fits(run):
    assert run([0.5] * 4 + [20] + [0.5] * 95, deadline=100).epoch_seconds == pytest.approx(0.5)


def test_a_run_that_is_too_long_learns_early_how_many_epochs_fit(run):
    with pytest.raises(TooSlow) as slow:
        run([5] * 100, deadline=100)
    assert run.clock.now < 10 and slow.value.epochs >= 14
    run([5] * slow.value.epochs, deadline=100)
    assert run.clock.now < 100


def test_a_run_that_slows_down_is_given_up_at_the_deadline(run):
    with pytest.raises(TooSlow) as slow:
        run([1] * 10 + [10] * 40, deadline=100)
    assert slow.value.epochs == 0 and run.clock.now < 102


def test_the_first_trial_has_one_epoch_however_late(run):
    with pytest.raises(TooSlow) as slow:
        run([50] * 5, deadline=10, must_end=True)
    assert slow.value.epochs == 1
    assert run([50], deadline=10, must_end=True).epoch_seconds == pytest.approx(50)
