import csv

import keras
import numpy as np
import pytest
from keras.callbacks import (
    BackupAndRestore,
    CSVLogger,
    EarlyStopping,
    LambdaCallback,
    ModelCheckpoint,
    ReduceLROnPlateau,
)

import kgfit
from kgfit.callbacks import RankingMetrics
from tests import oracles

pytestmark = pytest.mark.backend


class Scripted(RankingMetrics):
    """Logs the given values as `val_mrr`, and keeps the weights that each stands for."""

    def __init__(self, triplets, values, **options):
        super().__init__(triplets, **options)
        self.values, self.weights = iter(values), {}

    def on_epoch_end(self, epoch, logs=None):
        super().on_epoch_end(epoch, logs)
        if "val_mrr" in logs:
            logs["val_mrr"] = next(self.values)
            self.weights[logs["val_mrr"]] = self.model.get_weights()


@pytest.mark.parametrize("order", [1, -1], ids=["ranking last", "ranking first"])
def test_stock_callbacks_follow_val_mrr_wherever_they_stand(model, tiny, tmp_path, order):
    ranker = Scripted(tiny.valid, [0.2, 0.4, 0.3, 0.1, 0.9])
    callbacks = [
        CSVLogger(tmp_path / "log.csv"),
        EarlyStopping("val_mrr", patience=2, restore_best_weights=True),
        ModelCheckpoint(tmp_path / "best.keras", "val_mrr", save_best_only=True),
        ReduceLROnPlateau("val_mrr", factor=0.5, patience=1),
        ranker,
    ]
    history = model.fit(tiny.train, epochs=9, callbacks=callbacks[::order], verbose=0).history
    assert history["val_mrr"] == [0.2, 0.4, 0.3, 0.1]
    oracles.assert_same_weights(model, ranker.weights[0.4])
    oracles.assert_same_weights(kgfit.load(tmp_path / "best.keras"), ranker.weights[0.4])
    assert model.optimizer.learning_rate.numpy() == pytest.approx(model.recipe.learning_rate / 4)
    rows = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    assert [float(row["val_mrr"]) for row in rows] == history["val_mrr"]


def test_epochs_without_ranking_neither_count_nor_overwrite_the_best(model, tiny, tmp_path):
    ranker = Scripted(tiny.valid, [0.4, 0.3, 0.2], every=2)
    callbacks = [
        ModelCheckpoint(tmp_path / "best.keras", "val_mrr", save_best_only=True),
        EarlyStopping("val_mrr", patience=3),
        CSVLogger(tmp_path / "log.csv"),
    ]
    model.fit(tiny.train, epochs=5, callbacks=[*callbacks, ranker], verbose=0)
    oracles.assert_same_weights(kgfit.load(tmp_path / "best.keras"), ranker.weights[0.4])
    rows = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    assert [row["val_mrr"] for row in rows] == ["NA", "0.4", "NA", "0.3", "0.2"]


def test_validation_data_and_the_callback_log_what_evaluate_gives(model, tiny):
    callbacks = [
        RankingMetrics(tiny.test, prefix="test_", hits=[5], side="tail"),
        RankingMetrics(tiny.valid, prefix="some_", sample=1),
    ]
    logs = model.fit(tiny.train, None, None, 2, 0, callbacks, validation_data=tiny.valid).history
    for name, value in model.evaluate(tiny.valid, return_dict=True, verbose=0).items():
        assert logs[f"val_{name}"][-1] == value
    assert logs["test_hits_at_5"][-1] == model.evaluate(tiny.test, hits=[5], side="tail")[-1]
    assert logs["some_mean_rank"][-1] in model.rank(tiny.valid).values.mean(axis=1)


def test_a_monitor_left_at_its_default_follows_validation_mrr(model, tiny):
    on_train = RankingMetrics(tiny.train[:6], prefix="train_")
    callbacks = [EarlyStopping(), on_train, Scripted(tiny.valid, [0.1, 0.2, 0.3, 0.2])]
    assert len(model.fit(tiny.train, epochs=9, callbacks=callbacks, verbose=0).epoch) == 4
    assert callbacks[0].best == 0.3


@pytest.mark.slow
def test_validation_sees_the_averaged_weights_that_keras_swaps_in(make, tiny):
    model = make(keras.optimizers.SGD(0.1, use_ema=True, ema_momentum=0.9))
    callbacks = [keras.callbacks.SwapEMAWeights()]
    history = model.fit(tiny.train, None, None, 5, 0, callbacks, validation_data=tiny.valid)
    assert history.history["val_mrr"][-1] == model.evaluate(tiny.valid, verbose=0)[0]


def test_a_lower_mean_rank_is_better(model, tiny):
    stopping = EarlyStopping("val_mean_rank", patience=9)
    history = model.fit(tiny.train, None, None, 4, 0, [stopping], validation_data=tiny.valid)
    ranks = history.history["val_mean_rank"]
    assert stopping.best == min(ranks) < max(ranks)


def test_a_monitor_that_nothing_logs_is_refused(model, tiny):
    with pytest.raises(ValueError, match="Pass `validation_data=`"):
        model.fit(tiny.train, callbacks=[EarlyStopping("val_mrr")])
    with pytest.raises(ValueError, match=r"'val_mmr', which nothing logs\. Choose from val_mrr"):
        model.fit(tiny.train, callbacks=[EarlyStopping("val_mmr")], validation_data=tiny.valid)


def test_a_model_that_turned_nan_is_never_kept_as_the_best(model, tiny, tmp_path):
    def spoil(batch, logs):
        if model.optimizer.iterations.numpy() == 6:  # The last step of the second epoch.
            model.node_emb.set_weights([np.full((20, 8), np.nan)])

    keeper = ModelCheckpoint(tmp_path / "best.keras", "loss", save_best_only=True)
    callbacks = [LambdaCallback(on_train_batch_end=spoil), keeper]
    with pytest.raises(ValueError, match="NaN"):
        model.fit(tiny.train, batch_size=32, epochs=2, callbacks=callbacks, verbose=0)
    assert np.isfinite(kgfit.load(tmp_path / "best.keras").get_weights()[0]).all()


def test_a_rate_that_a_callback_sets_reaches_the_rows(model, tiny):
    before = model.get_weights()
    scheduler = keras.callbacks.LearningRateScheduler(lambda epoch: 0.0)
    model.fit(tiny.train, epochs=1, callbacks=[scheduler], verbose=0)
    oracles.assert_same_weights(model, before)


def test_a_restored_backup_ends_as_an_undisturbed_run_and_skips_no_later_epoch(
    make, tiny, tmp_path
):
    def crash(epoch, logs):
        if epoch == 2:
            raise OSError("a power cut")

    whole, resumed = make(), make()
    whole.fit(tiny.train, epochs=4, verbose=0)
    callbacks = [BackupAndRestore(tmp_path / "backup"), LambdaCallback(on_epoch_begin=crash)]
    with pytest.raises(OSError, match="power cut"):
        make().fit(tiny.train, epochs=4, callbacks=callbacks, verbose=0)
    assert resumed.fit(tiny.train, epochs=4, callbacks=callbacks[:1], verbose=0).epoch == [2, 3]
    oracles.assert_same_weights(resumed, whole)
    assert resumed.fit(tiny.train, epochs=2, verbose=0).epoch == [0, 1]


@pytest.mark.parametrize("options", [{"every": 0}, {"sample": 0.5}, {"side": "left"}], ids=str)
def test_the_callback_names_a_nonsense_option(tiny, options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must be"):
        RankingMetrics(tiny.valid, **options)
