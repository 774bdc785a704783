import keras
import numpy as np
import pytest

import kgfit


def test_known_probabilities_are_recovered_for_each_relation():
    random, model = np.random.default_rng(0), kgfit.DistMult(100, 2, 4, reciprocal=True)
    model.set_weights([random.normal(size=w.shape).astype("float32") for w in model.weights])
    facts = np.indices((100, 2, 100)).reshape(3, -1).T
    logits = model.predict(facts) * np.array([1.0, 0.4])[facts[:, 1]] - facts[:, 1]
    truth = 1 / (1 + np.exp(-logits))
    is_true = random.random(len(facts)) < truth
    model.calibrate(facts[is_true], facts[~is_true])
    assert np.abs(model.predict_proba(facts) - truth).mean() < 0.01


@pytest.mark.slow
def test_probabilities_are_saved_and_shown_with_answers(name, build, graph, tmp_path):
    model = build(name)
    assert not model.is_calibrated
    probabilities = model.calibrate(graph.valid).predict_proba(graph.test)
    assert ((probabilities > 0) & (probabilities < 1)).all() and np.ptp(probabilities) > 0
    model.save(tmp_path / "model.keras")
    model = kgfit.load(tmp_path / "model.keras")
    np.testing.assert_allclose(model.predict_proba(graph.test), probabilities, atol=1e-6)
    answers = model.predict_relations("p0", "p1")
    facts = [("p0", relation, "p1") for relation in answers.labels]
    np.testing.assert_allclose(answers.probabilities, model.predict_proba(facts), atol=1e-6)


@pytest.mark.backend
@pytest.mark.parametrize("by_hand", [False, True])
def test_training_drops_the_calibration(build, graph, by_hand):
    model = build("distmult").calibrate(graph.valid)
    if by_hand:
        ids = np.asarray(graph.train).T
        kgfit.gradient_step(lambda: model(*ids), model.trainable_weights, keras.optimizers.SGD(1.0))
    else:
        model.compile()
        model.fit(graph.train, epochs=1, verbose=0)
    assert not model.is_calibrated
    with pytest.raises(ValueError, match="calibrate"):
        model.predict_proba(graph.test)


def test_facts_that_would_mislead_are_refused_or_left_out(build, graph):
    model = build("distmult")
    with pytest.raises(ValueError, match="not trained on"):
        model.calibrate(graph.train)
    with pytest.raises(ValueError, match="known to be true, such as \\('p10'"):
        model.calibrate(graph.valid, graph.test)
    with pytest.raises(ValueError, match="no false facts"):
        model.calibrate(graph.valid, graph.valid_false)
    expected = model.calibrate(graph.valid).predict_proba(graph.test)
    with pytest.warns(UserWarning, match="Left out 2 of the 5"):
        model.calibrate(np.concatenate([graph.valid, graph.train[:2]]))
    np.testing.assert_allclose(model.predict_proba(graph.test), expected)
