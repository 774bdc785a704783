import gc

import keras
import keras_tuner
import pytest
from keras_tuner import BayesianOptimization, GridSearch, Hyperband, RandomSearch
from keras_tuner.errors import FatalValueError

import kgfit
from kgfit.tuning import KGEHyperModel


def mrr_of(model, graph):
    return model.evaluate(graph.valid, verbose=0, return_dict=True)["mrr"]


def checkpoints(folder):
    return list(folder.glob("*/trial_*/*.h5"))


@pytest.mark.slow
@pytest.mark.backend
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (RandomSearch, {"max_trials": 3}),
        (GridSearch, {"max_trials": 3}),
        (BayesianOptimization, {"max_trials": 3, "num_initial_points": 2}),
        (Hyperband, {"max_epochs": 2, "factor": 2}),
    ],
)
def test_each_tuner_gives_back_the_model_that_it_scored(tiny, tuner_of, kind, options):
    tuner = tuner_of(kind, KGEHyperModel(tiny, hidden_channels=[4, 8], keep=1), **options)
    tuner.search(tiny.train, validation_data=tiny.valid, epochs=2, verbose=0)
    trials = tuner.oracle.get_best_trials(100)
    assert len(trials) >= 3 and {trial.status for trial in trials} == {"COMPLETED"}
    assert mrr_of(tuner.get_best_models()[0], tiny) == pytest.approx(trials[0].score)


@pytest.mark.slow
def test_diverged_trials_are_recorded_and_do_not_end_the_search(narrow, tiny, tuner_of):
    hypermodel = narrow(learning_rate=[0.1, 1e30, 1e31, 1e32, 1e33])
    tuner = tuner_of(GridSearch, hypermodel)
    # Of these epochs only 2 and 3 have the objective, which would fail a plain hypermodel.
    tuner.search(epochs=3, validation_freq=2, verbose=0)
    best, *others = tuner.oracle.get_best_trials(10)
    assert [(t.score, t.metrics.exists("diverged")) for t in others] == [(0, True)] * 4
    assert mrr_of(tuner.get_best_models()[0], tiny) == pytest.approx(best.score)


class Interrupt(keras.callbacks.Callback):
    """Presses Ctrl-C in the trial with this learning rate."""

    def on_train_begin(self, logs=None):
        if self.model.recipe.learning_rate == 0.2:
            raise KeyboardInterrupt


@pytest.mark.slow
def test_a_grid_resumes_and_is_not_mistaken_for_another(narrow, tiny, tuner_of):
    space = {"learning_rate": [0.1, 0.2, 0.3]}
    with pytest.raises(KeyboardInterrupt):
        tuner_of(GridSearch, narrow(**space)).search(epochs=1, verbose=0, callbacks=[Interrupt()])
    tuner = tuner_of(GridSearch, narrow(**space))
    tuner.search(epochs=1, verbose=0)
    trials = tuner.oracle.trials.values()
    assert sorted((t.hyperparameters["learning_rate"], t.status) for t in trials) == [
        (rate, "COMPLETED") for rate in space["learning_rate"]
    ]

    other = tiny.with_splits(train=tiny.train[1:], valid=tiny.valid, test=tiny.test)
    with pytest.raises(FatalValueError, match="on other data"):
        tuner_of(GridSearch, narrow(other, **space)).get_best_models()


def test_test_facts_are_refused_for_validation(narrow, tiny, tuner_of):
    ranker = kgfit.callbacks.RankingMetrics(tiny.test[:2])
    for given in ({"validation_data": tiny.test.labels()}, {"callbacks": [ranker]}):
        with pytest.raises(FatalValueError, match="are test facts"):
            tuner_of(RandomSearch, narrow(), overwrite=True).search(verbose=0, **given)


def test_a_graph_without_validation_facts_is_refused(narrow, tiny, tuner_of):
    unsplit = kgfit.KnowledgeGraph.from_triplets(tiny.train.labels())
    with pytest.raises(FatalValueError, match="needs validation facts"):
        tuner_of(RandomSearch, narrow(unsplit)).search(verbose=0)


def test_the_dtype_policy_outlasts_the_reset_before_a_trial(narrow):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        hypermodel = narrow()
        keras.backend.clear_session()
        assert hypermodel.build(keras_tuner.HyperParameters()).compute_dtype == "bfloat16"
    finally:
        keras.backend.clear_session()


@pytest.mark.slow
def test_models_and_checkpoints_do_not_pile_up(narrow, tiny, tuner_of, tmp_path):
    def models_alive():
        gc.collect()
        return sum(type(thing) is kgfit.DistMult for thing in gc.get_objects())

    before = models_alive()
    tuner = tuner_of(RandomSearch, narrow(learning_rate=(0.01, 1), keep=2), max_trials=50)
    tuner.search(epochs=1, verbose=0)
    assert len(tuner.oracle.trials) == 50
    assert len(checkpoints(tmp_path)) <= 3 and models_alive() <= before + 1
    scores = [trial.score for trial in tuner.oracle.get_best_trials(2)]
    assert [mrr_of(model, tiny) for model in tuner.get_best_models(2)] == pytest.approx(scores)
