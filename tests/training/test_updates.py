import keras
import numpy as np
import pytest
from keras import ops, optimizers

import kgfit
from kgfit import backend
from kgfit.training.updates import update_for
from tests import oracles

pytestmark = pytest.mark.backend

START = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")
IDS = np.array([4, 1, 4, 4], "int32")
IS_TOUCHED = np.isin(np.arange(6), IDS)


class Unknown(optimizers.Adagrad):
    """A subclass may do anything, so it takes the dense step."""


def after_three_steps(make_optimizer, ids=IDS):
    """A table under our update, and under the optimizer alone, with a loss of `sum(rows³) / 3`."""
    ours, theirs = keras.Variable(START), keras.Variable(START)
    optimizer, stock = make_optimizer(), make_optimizer()
    stock = getattr(stock, "inner_optimizer", stock)
    optimizer.build([ours])
    update = update_for(optimizer, [ours], {id(ours): len(ids)})
    rows, counts = ops.convert_to_tensor(ids), np.bincount(ids, minlength=6)[:, None]
    for _ in range(3):
        with backend.no_grad():
            update(lambda lookup: ops.sum(lookup(ours, rows, lambda x: x**3)) / 3, {id(ours): rows})
            gradient = ops.convert_to_tensor(counts * theirs.numpy() ** 2, "float32")
            stock.apply([gradient], [theirs])
    return ours.numpy(), theirs.numpy()


ROW_WISE = {
    "sgd": lambda: optimizers.SGD(0.01, momentum=0.9, nesterov=True, weight_decay=0.1),
    "adagrad": lambda: optimizers.Adagrad(0.1, global_clipnorm=0.5),
    "adam": lambda: optimizers.Adam(optimizers.schedules.CosineDecay(0.1, 4), amsgrad=True),
    "adamw": lambda: optimizers.AdamW(0.1, weight_decay=0.1, clipnorm=0.5),
    "rmsprop": lambda: optimizers.RMSprop(0.1, momentum=0.5, centered=True, clipvalue=0.5),
    "adadelta": lambda: optimizers.Adadelta(1.0),
    "adamax": lambda: optimizers.Adamax(0.1),
    "nadam": lambda: optimizers.Nadam(0.1),
    "lion": lambda: optimizers.Lion(0.1),
    "ftrl": lambda: optimizers.Ftrl(0.1),
}
DENSE = {
    "lamb": lambda: optimizers.Lamb(0.1),
    "adafactor": lambda: optimizers.Adafactor(0.1),
    "muon": lambda: optimizers.Muon(0.1),
    "ema": lambda: optimizers.SGD(0.01, weight_decay=1.0, use_ema=True, ema_overwrite_frequency=2),
    "accumulation": lambda: optimizers.AdamW(0.1, gradient_accumulation_steps=2),
    "loss scale": lambda: optimizers.LossScaleOptimizer(optimizers.AdamW(0.1)),
    "unknown": lambda: Unknown(0.1, weight_decay=0.1),
}


@pytest.mark.parametrize(
    ("name", "ids"), [*((name, IDS) for name in ROW_WISE), ("adamw", np.tile(IDS, 2))]
)
def test_touched_rows_move_as_under_the_stock_optimizer_and_others_stay(name, ids):
    ours, theirs = after_three_steps(ROW_WISE[name], ids)
    np.testing.assert_allclose(ours[IS_TOUCHED], theirs[IS_TOUCHED], 1e-4, 1e-6)
    assert (ours != START).all(axis=1).tolist() == IS_TOUCHED.tolist()


@pytest.mark.parametrize("name", DENSE)
def test_other_optimizers_take_the_stock_step(name):
    ours, theirs = after_three_steps(DENSE[name])
    np.testing.assert_allclose(ours, theirs, 1e-4, 1e-6)
    assert (ours != START).any()


@pytest.mark.parametrize(
    "negatives", [3, pytest.param(kgfit.sampling.PerTriplet(1), marks=pytest.mark.slow)], ids=repr
)
def test_a_row_wise_adagrad_run_equals_the_dense_one(tiny, negatives):
    models = [kgfit.ComplEx.from_graph(tiny, 4, seed=0) for _ in range(2)]
    for model, kind in zip(models, (optimizers.Adagrad, Unknown), strict=True):
        model.compile(kind(0.1), recipe=kgfit.Recipe(negatives=negatives, regularizer="n3"))
        model.fit(tiny.train, batch_size=2, epochs=2, verbose=0)
    assert [type(model._kgfit_trainer._step.update).__name__ for model in models] == [
        "RowUpdate",
        "DenseUpdate",
    ]
    oracles.assert_same_weights(*models, atol=1e-5)


@pytest.mark.slow
def test_accumulation_under_a_loss_scale_learns_through_fit(tiny):
    model = kgfit.DistMult.from_graph(tiny, 8, seed=0)
    model.compile(
        optimizers.LossScaleOptimizer(optimizers.Adam(0.1, gradient_accumulation_steps=2))
    )
    losses = model.fit(tiny.train, epochs=10, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0] < 10
