import errno
import os

import numpy as np
import pytest

import kgfit
from kgfit.regularizers import N3
from kgfit.workflow import Interrupted, Plan, Progress, assess, train
from kgfit.workflow.checkpoints import Checkpoints

SMALL = {"hidden_channels": 8}
RECIPE = {"epochs": 12, "regularizer": 0.01, "optimizer": "adam", "dropout": 0.1, "decay": 0.5}
PLAN = Plan(options=SMALL, recipe=RECIPE, rerank=False)


class Listener(Progress):
    """Keeps the notes, and presses Ctrl-C after the epoch `stop`."""

    def __init__(self, stop=None):
        self.stop, self.notes = stop, []

    def note(self, text):
        self.notes.append(text)

    def advance(self, stage, done, total, logs):
        if logs and done == self.stop:
            raise KeyboardInterrupt


def best_logged(model):
    return max(logs["val_mrr"] for logs in model.record.history)


def validation_mrr(model):
    return model.evaluate(model.graph.valid, return_dict=True, verbose=0)["mrr"]


@pytest.mark.backend
def test_ctrl_c_keeps_the_best_model_and_the_run_resumes_exactly(tiny, tmp_path):
    out, listener = tmp_path / "model.keras", Listener()
    with pytest.raises(Interrupted, match="Saved the best model so far"):
        train(tiny, PLAN, out, Listener(stop=7))
    so_far = kgfit.load(out)
    assert len(so_far.record.history) == 7
    assert validation_mrr(so_far) == pytest.approx(best_logged(so_far))

    resumed, _ = train(tiny, PLAN, out, listener)

    undisturbed, _ = train(tiny, PLAN)
    assert listener.notes[0].startswith("Resuming")
    assert resumed.record.stored()[0] == undisturbed.record.stored()[0]
    for ours, theirs in zip(resumed.get_weights(), undisturbed.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert list(tmp_path.iterdir()) == [out]


def test_an_unfinished_model_does_not_replace_an_earlier_file(tiny, tmp_path):
    (out := tmp_path / "model.keras").write_text("earlier")
    with pytest.raises(Interrupted, match=r"model\.interrupted\.keras"):
        train(tiny, PLAN, out, Listener(stop=1))
    assert out.read_text() == "earlier"


def test_the_trial_picks_a_weight_and_training_stops_at_the_best_epoch(tiny):
    listener, recipe = Listener(), {"epochs": 200, "decay": 0}
    model, _ = train(
        tiny, Plan(options=SMALL, recipe=recipe, patience=2, rerank=False), progress=listener
    )

    tried = dict(pair.split(": ") for pair in listener.notes[0].split("(")[1][:-2].split(", "))
    assert isinstance(model.recipe.regularizer, N3)
    assert tried[str(model.recipe.regularizer.weight)] == max(tried.values())
    assert len(model.record.history) == model.record.kept_epoch + 2
    assert validation_mrr(model) == pytest.approx(best_logged(model))


@pytest.mark.slow
def test_a_refit_knows_all_facts_and_passes_none_off_as_a_test(tiny, tmp_path):
    _, earlier = train(tiny, Plan(options=SMALL, recipe=RECIPE, refit=True), tmp_path / "m.keras")
    model = kgfit.load(tmp_path / "m.keras")

    assert len(model.knowledge.training) == 100
    assert earlier["before_refit"] and earlier["title"].startswith("Before the refit")
    assert assess(model) == earlier
    for options in ({"facts": tiny.test}, {"split": "valid"}, {"side": "tail"}):
        with pytest.raises(ValueError, match="was trained on"):
            assess(model, **options)


def test_a_run_that_diverges_says_so_and_leaves_nothing(tiny, tmp_path):
    plan = Plan(options=SMALL, recipe=RECIPE | {"optimizer": "sgd", "learning_rate": 1e30})
    with pytest.raises(ValueError, match="Training diverged"):
        train(tiny.split(valid=0, test=0), plan, tmp_path / "model.keras")
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_serves_only_the_same_facts_and_settings(tiny, tmp_path):
    out = tmp_path / "model.keras"
    Checkpoints(out, tiny, PLAN).write("training", ["notes"], [np.arange(3)])

    notes, [array] = Checkpoints(out, tiny, PLAN).read("training")
    assert (notes, array.tolist()) == (["notes"], [0, 1, 2])
    assert Checkpoints(out, tiny, Plan(seed=1)).read("training") is None
    assert Checkpoints(out, tiny.with_splits(train=tiny.train[::-1]), PLAN).read("training") is None


def test_a_full_disk_leaves_the_last_checkpoint_whole(tiny, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    checkpoints = Checkpoints(tmp_path / "model.keras", tiny, PLAN)
    checkpoints.write("training", "first")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        checkpoints.write("training", "second")
    assert checkpoints.read("training") == ("first", [])


def test_a_damaged_checkpoint_is_not_used(tiny, tmp_path):
    checkpoints = Checkpoints(tmp_path / "model.keras", tiny, PLAN)
    checkpoints.write("training", [], [np.arange(1000)])
    os.truncate(checkpoints.folder / "training.npz", 500)
    with pytest.warns(UserWarning, match="is damaged"):
        assert checkpoints.read("training") is None
