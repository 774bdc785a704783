import os
import re
import signal

import keras
import numpy as np
import pytest
from keras.callbacks import LambdaCallback

import kgfit
from tests import oracles

pytestmark = pytest.mark.backend

PLAIN = kgfit.Recipe(negatives="all")


def test_bare_compile_learns(name, trained, tiny):
    losses = trained(name).history.history["loss"]
    assert len(losses) == 30 and losses[-1] < losses[0]
    untrained = kgfit.models.MODELS[name].from_graph(tiny, 8, seed=0)
    before, after = (m.evaluate(tiny.test, verbose=0)[1] for m in (untrained, trained(name)))
    assert after < 0.75 * before


@pytest.mark.parametrize(("count", "batch_size"), [(7, 1024), (10, 4)])
def test_each_fact_counts_once_an_epoch_with_its_weight(make, tiny, count, batch_size):
    model = oracles.randomized(make(keras.optimizers.SGD(0.0), recipe=PLAIN))
    facts, weights = tiny.train[:count], np.arange(count, dtype=float)
    losses = oracles.softmax_losses(oracles.all_scores(model), facts)
    history = model.fit(facts, batch_size=batch_size, epochs=2, sample_weight=weights, verbose=0)
    expected = np.average(losses, weights=np.tile(weights, 2))
    assert history.history["loss"] == pytest.approx([expected] * 2, rel=1e-4)
    assert model.optimizer.iterations.numpy() == 2 * -(-count // batch_size)


def test_facts_may_come_in_any_form(make, tiny):
    ids, labels = np.asarray(tiny.train), tiny.train.labels()
    forms = [
        tiny.train,
        labels,
        kgfit.TripletDataset(ids),
        kgfit.KGTripletLoader(*ids.T, batch_size=32, shuffle=True),
        kgfit.KnowledgeGraph.from_triplets(labels[::-1]).train[::-1],
    ]
    models = [make() for _ in forms]
    for model, facts in zip(models, forms, strict=True):
        model.fit(facts, batch_size=32, epochs=2, verbose=0)
        oracles.assert_same_weights(model, models[0])


def test_a_plain_model_takes_the_labels_of_the_first_facts(tiny):
    model = kgfit.DistMult(20, 3, 8, reciprocal=True, seed=0)
    model.compile()
    model.fit(tiny.train, epochs=1, verbose=0)
    assert np.array_equal(model.predict(tiny.test.labels()), model.predict(np.asarray(tiny.test)))


@pytest.mark.slow
def test_steps_per_epoch_cut_one_stream_into_other_epochs(make, tiny):
    one, other = (make(recipe=PLAIN) for _ in range(2))
    one.fit(tiny.train, epochs=2, steps_per_epoch=3, verbose=0)
    other.fit(tiny.train, epochs=3, steps_per_epoch=2, verbose=0)
    oracles.assert_same_weights(one, other, atol=1e-6)


@pytest.mark.slow
def test_steps_run_together_or_one_by_one_give_the_same_and_are_counted_right(make, tiny, capsys):
    together, alone, seen = make(steps_per_execution=2), make(), []
    together.fit(tiny.train, batch_size=32, epochs=2, verbose=1)
    assert max(re.findall(r"(\d)/3", capsys.readouterr().out)) == "3"
    watcher = LambdaCallback(on_train_batch_end=lambda batch, logs: seen.append(batch))
    alone.fit(tiny.train, batch_size=32, epochs=2, callbacks=[watcher], verbose=0)
    assert seen == [0, 1, 2] * 2
    oracles.assert_same_weights(together, alone, atol=1e-5)


def test_a_callback_may_use_the_model_between_batches(model, tiny):
    scores = []
    watcher = LambdaCallback(
        on_batch_end=lambda batch, logs: scores.append(model.predict(tiny.test))
    )
    model.fit(tiny.train, batch_size=32, epochs=1, callbacks=[watcher], verbose=0)
    assert len(np.unique(scores, axis=0)) == 3
    np.testing.assert_array_equal(scores[-1], model.predict(tiny.test))


def test_train_on_batch_takes_batches_of_any_size(make, tiny):
    model = make(recipe=PLAIN)
    for facts in (tiny.train[:8], tiny.train[8:11]):
        expected = oracles.softmax_losses(oracles.all_scores(model), facts).mean()
        assert model.train_on_batch(facts) == pytest.approx(expected, rel=1e-4)


def test_a_validation_split_is_not_trained_on(model, tiny):
    history = model.fit(tiny.train, validation_split=0.2, epochs=1, verbose=0)
    assert 0 < history.history["val_mrr"][0] <= 1
    assert 68 <= len(model.knowledge.training) <= 72


def test_a_validation_split_of_facts_already_trained_on_is_refused(model, tiny):
    model.fit(tiny.train, epochs=1, verbose=0)
    with pytest.raises(ValueError, match="already trained on"):
        model.fit(tiny.train, validation_split=0.2, epochs=1, verbose=0)


def test_a_frozen_table_stays_as_it_is_also_after_loading(tiny, tmp_path, recwarn):
    model = kgfit.DistMult.from_graph(tiny, 8, seed=0)
    nodes, relations = model.get_weights()
    model.node_emb.trainable = False
    model.compile()
    model.save(tmp_path / "model.keras")
    model = kgfit.load(tmp_path / "model.keras")
    model.fit(tiny.train, epochs=1, verbose=0)
    assert np.array_equal(oracles.table(model.node_emb), nodes)
    assert not np.array_equal(oracles.table(model.rel_emb), relations)
    assert not [warning for warning in recwarn if "Skipping" in str(warning.message)]


class Augmented(kgfit.TripletDataset):
    def __getitem__(self, index):
        return super().__getitem__(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": np.array([[0, 0, 20]])}, "entity id 20 is out of range"),
        ({"x": np.array([[0, -1, 1]])}, "relation id -1 is out of range"),
        ({"x": np.array([[0.0, 0.0, 1.0]])}, "must be integers"),
        ({"x": np.zeros((3, 5), int)}, "Transpose"),
        ({"x": [("p0", "wiht", "p4")]}, "Did you mean 'with'"),
        ({"x": []}, "no facts"),
        ({"x": None}, "got None"),
        ({"x": keras.utils.PyDataset()}, "not a PyDataset"),
        ({"x": Augmented(np.array([[0, 0, 1]]))}, "Augmented overrides `__getitem__`"),
        ({"x": kgfit.TripletDataset(np.array([[0, 0, 1]]), 4), "batch_size": 8}, "one place"),
        ({"y": np.ones(88)}, "need no `y`"),
        ({"batch_size": 0}, "`batch_size` must be"),
        ({"epochs": 2.5}, "`epochs` must be"),
        ({"steps_per_epoch": -1}, "`steps_per_epoch` must be"),
        ({"sample_weight": np.ones(3)}, r"\(88,\)"),
        ({"validation_split": 1.0}, "`validation_split` must be"),
        ({"validation_split": 0.1, "validation_data": [("p0", "with", "p4")]}, "not both"),
        ({"validation_data": [("p0", "with", "nobody")]}, "Unknown entity 'nobody'"),
        ({"validation_data": []}, "no facts to rank"),
        ({"callbacks": [print]}, "`callbacks` must"),
    ],
)
def test_bad_input_is_refused_before_any_step(model, tiny, options, message):
    before = model.get_weights()
    with pytest.raises(ValueError, match=message):
        model.fit(**{"x": tiny.train, "verbose": 0} | options)
    oracles.assert_same_weights(model, before)
    assert model.optimizer.iterations.numpy() == 0 and model.knowledge.fitted is None


def test_a_graph_or_a_missing_compile_gets_the_way_out(model, tiny):
    with pytest.raises(ValueError, match=r"such as `graph\.train`"):
        model.fit(tiny)
    with pytest.raises(ValueError, match=r"Call `model\.compile\(\)`"):
        kgfit.DistMult.from_graph(tiny, 8).fit(tiny.train)


def test_an_error_in_the_first_step_leaves_the_weights(tiny):
    class Broken(kgfit.DistMult):
        def query(self, head, relation):
            raise RuntimeError("a slip")

    model = Broken.from_graph(tiny, 8)
    model.compile()
    before = model.get_weights()
    for method in (model.fit, model.train_on_batch, model.evaluate, model.predict):
        with pytest.raises(RuntimeError, match="a slip"):
            method(tiny.train)
        oracles.assert_same_weights(model, before)


def test_a_loss_that_turns_nan_stops_training_with_the_best_weights(model, tiny):
    kept = []

    def spoil(epoch, logs):
        kept.append(model.get_weights())
        model.optimizer.learning_rate = 1e30

    callbacks = [
        LambdaCallback(on_epoch_end=spoil),
        keras.callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True),
    ]
    with pytest.raises(ValueError, match="NaN or infinite in epoch 2"):
        model.fit(tiny.train, epochs=5, callbacks=callbacks, verbose=0)
    oracles.assert_same_weights(model, kept[0])


@pytest.mark.skipif(os.name == "nt", reason="Signals differ on Windows.")
def test_ctrl_c_waits_for_the_step_and_leaves_a_model_that_trains_on(model, tiny):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    presser = LambdaCallback(on_batch_begin=lambda batch, logs: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model.fit(tiny.train, callbacks=[presser], verbose=0)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert model.optimizer.iterations.numpy() == 1
    assert np.isfinite(model.fit(tiny.train, epochs=1, verbose=0).history["loss"]).all()


def test_rows_of_numbers_keep_their_meaning_inside_a_dataset():
    rows, model = [[2, 0, 1], [1, 0, 0]], kgfit.DistMult(3, 1, 2)
    model.compile()
    model.fit(kgfit.TripletDataset(rows), epochs=0)
    assert model.knowledge.training.facts.tolist() == sorted(rows)
    assert (
        model.predict(kgfit.TripletDataset(rows)).tolist() == model.predict(np.array(rows)).tolist()
    )


def test_facts_may_come_in_a_tuple_as_keras_takes_them(trained, tiny):
    model = trained("distmult")
    for wrapped in ((tiny.valid,), (np.asarray(tiny.valid), None)):
        assert model.evaluate(wrapped, verbose=0) == model.evaluate(tiny.valid, verbose=0)
