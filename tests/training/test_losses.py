import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from keras import ops
from scipy.special import logsumexp, softmax

from kgfit.training import losses

pytestmark = pytest.mark.backend

MARGIN, TEMPERATURE = 2.0, 0.5


def softplus(x):
    return np.logaddexp(0, x)


FORMULAS = {
    "softmax": lambda p, n: logsumexp([p, *n]) - p,
    "margin": lambda p, n: softmax(TEMPERATURE * n) @ np.maximum(MARGIN - p + n, 0),
    "bce": lambda p, n: (softplus(-p) + softplus(n).mean()) / 2,
    "self_adversarial": lambda p, n: (softplus(-p) + softmax(TEMPERATURE * n) @ softplus(n)) / 2,
}


def evaluated(loss, rows, is_wrong):
    tensors = map(ops.convert_to_tensor, (rows[:, 0], rows[:, 1:], is_wrong))
    return ops.convert_to_numpy(losses.get(loss)(losses.Scores(*tensors, MARGIN, TEMPERATURE)))


@pytest.mark.parametrize("name", losses.NAMED)
@settings(max_examples=20)
@given(
    rows=arrays("float32", (3, 5), elements=st.floats(-100, 100, width=32, allow_subnormal=False)),
    is_wrong=arrays(bool, (3, 4)),
)
def test_a_loss_follows_its_formula_over_the_wrong_answers(name, rows, is_wrong):
    is_wrong[:, 0] = True
    pairs = zip(rows.astype(float), is_wrong, strict=True)
    expected = [FORMULAS[name](row[0], row[1:][wrong]) for row, wrong in pairs]
    np.testing.assert_allclose(evaluated(name, rows, is_wrong), expected, 1e-4, 1e-4)


@pytest.mark.parametrize("name", losses.NAMED)
def test_a_query_without_a_wrong_answer_is_not_punished(name):
    rows = np.full((3, 5), 50, "float32")
    np.testing.assert_allclose(evaluated(name, rows, np.zeros((3, 4), bool)), 0, atol=1e-6)


@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        (keras.losses.CategoricalCrossentropy(), FORMULAS["softmax"]),
        (keras.losses.SparseCategoricalCrossentropy(from_logits=True), FORMULAS["softmax"]),
        (keras.losses.BinaryCrossentropy(), lambda p, n: softplus([-p, *n]).mean()),
    ],
)
def test_a_keras_loss_reads_scores_as_logits(loss, formula):
    rows = np.random.default_rng(0).normal(size=(3, 5)).astype("float32")
    expected = [formula(row[0], row[1:]) for row in rows]
    np.testing.assert_allclose(evaluated(loss, rows, np.ones((3, 4), bool)), expected, 1e-4)
