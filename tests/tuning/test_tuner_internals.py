"""Each private thing of KerasTuner that kgfit uses."""

import keras_tuner


def test_keras_tuner_still_has_each():
    from keras_tuner.engine.hyperparameters import Choice, Fixed, Float, HyperParameter, Int
    from keras_tuner.engine.trial import Trial, TrialStatus

    assert all(issubclass(kind, HyperParameter) for kind in (Choice, Fixed, Float, Int))
    assert Trial(keras_tuner.HyperParameters()).status == TrialStatus.RUNNING
    oracle = keras_tuner.oracles.GridSearchOracle("loss")
    for name in ("_get_oracle_fname", "_get_trial_dir", "_save_trial"):
        assert callable(getattr(oracle, name))
    assert len(oracle._ordered_ids._data_to_index) == 0
