import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as to_numpy

import kgfit
from kgfit.models import ModelState
from tests import oracles

pytestmark = pytest.mark.backend


def make_rgcn(graph, **options):
    model = kgfit.RGCN.from_graph(graph, 8, seed=0, **options)
    model.set_weights([weight / 2 for weight in oracles.randomized(model).get_weights()])
    return model


def test_only_training_facts_carry_messages_even_after_ranking_others(trained, tiny):
    model = trained("rgcn")
    model.evaluate(tiny.valid, verbose=0)
    scores, ids = model.predict(tiny.test), tuple(np.asarray(tiny.test).T)
    of_train, of_all = (
        oracles.all_scores(model, messages=facts)[ids]
        for facts in (np.asarray(tiny.train), oracles.every_fact(tiny))
    )
    np.testing.assert_allclose(scores, of_train, 1e-4, 1e-4)
    assert not np.allclose(scores, of_all, 1e-3, 1e-3)


@pytest.mark.parametrize("hide_facts", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_step_hides_the_facts_that_it_predicts(tiny, hide_facts):
    model, ids = make_rgcn(tiny, hide_facts=hide_facts), np.asarray(tiny.train)
    model.compile(keras.optimizers.SGD(0.0), recipe=kgfit.Recipe(negatives="all"))
    losses = []
    for batch in (slice(0, 50), slice(50, None)):
        messages = np.delete(ids, batch, axis=0) if hide_facts else ids
        scores = oracles.all_scores(model, messages=messages)
        losses += list(oracles.softmax_losses(scores, ids[batch]))
    history = model.fit(tiny.train, batch_size=50, epochs=1, shuffle=False, verbose=0)
    assert history.history["loss"] == pytest.approx([np.mean(losses)], rel=1e-4)


@pytest.mark.slow
def test_the_classic_loss_hides_them_too(tiny):
    model, ids = make_rgcn(tiny, reciprocal=False), np.asarray(tiny.train)
    true, false = tuple(ids[:30].T), tuple(ids[:30, ::-1].T // [[2], [1], [3]])
    model.random_sample = lambda *_: false
    scores = oracles.all_scores(model, messages=ids[30:])
    expected = np.maximum(1 - scores[true] + scores[false], 0).mean()
    assert float(to_numpy(model.loss(*true))) == pytest.approx(expected, rel=1e-4)


def test_an_evaluation_encodes_once_and_follows_the_weights(tiny, monkeypatch):
    monkeypatch.setattr(kgfit.inference.blocks, "BUDGET", 16 * 7)
    model, calls = make_rgcn(tiny), []
    scorer, known = ModelState.of(model).scorer(), oracles.every_fact(tiny)
    encode = scorer._kernels["encode"]
    scorer._kernels["encode"] = lambda: calls.append(True) or encode()
    for seed in (1, 2):
        expected = oracles.all_scores(oracles.randomized(model, seed))
        ranks = oracles.ranks_by_sorting(expected, tiny.test, known)
        np.testing.assert_array_equal(model.rank(tiny.test).values, ranks)
        assert len(calls) == seed


def test_restoring_the_best_weights_refreshes_the_encodings(tiny):
    def spoil(epoch, logs):
        if epoch == 6:
            oracles.randomized(model)

    model = kgfit.RGCN.from_graph(tiny, 8, seed=0)
    model.compile()
    callbacks = [
        keras.callbacks.EarlyStopping("val_mrr", patience=30, restore_best_weights=True),
        keras.callbacks.LambdaCallback(on_epoch_begin=spoil),
    ]
    history = model.fit(tiny.train, None, None, 7, 0, callbacks, validation_data=tiny.valid).history
    assert model.evaluate(tiny.valid, verbose=0)[0] == max(history["val_mrr"])
    assert history["val_mrr"][-1] < max(history["val_mrr"])


def test_a_seed_gives_the_same_weights_on_every_backend(monkeypatch):
    # Each backend has a generator of its own, so none of them may be asked.
    for initializer in (keras.initializers.RandomUniform, keras.initializers.VarianceScaling):
        monkeypatch.delattr(initializer, "__call__")
    assert kgfit.RGCN(20, 3, 8, seed=0).get_weights()[0].std() > 0
