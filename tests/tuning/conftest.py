import keras_tuner
import pytest

from kgfit.tuning import KGEHyperModel


@pytest.fixture(scope="session")
def narrow(tiny):
    """`narrow(**space)` is a hypermodel of `tiny` in which only `space` varies."""

    def hypermodel(graph=tiny, **space):
        fixed = {
            "model": "distmult",
            "loss": "softmax",
            "hidden_channels": 8,
            "relation_prediction": 0,
            "regularizer": 0,
            "learning_rate": 0.1,
            "decay": 0,
            "dropout": 0,
            "negatives": "all",
        }
        return KGEHyperModel(graph, **fixed | space)

    return hypermodel


@pytest.fixture
def tuner_of(tmp_path):
    """`tuner_of(kind, hypermodel)` is one of KerasTuner's tuners, in this test's folder."""

    def tuner(kind, hypermodel, **options):
        objective = keras_tuner.Objective("val_mrr", "max")
        return kind(hypermodel, objective=objective, seed=1, directory=tmp_path, **options)

    return tuner
