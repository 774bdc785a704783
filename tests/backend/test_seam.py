import keras
import numpy as np
import pytest
from keras import ops

from kgfit import backend
from kgfit.scoring.arrays import STRIP, namespace

pytestmark = pytest.mark.backend


@pytest.mark.parametrize("in_numpy", [False, True])
def test_hidden_scores_count_as_below_every_limit_and_nan_as_above(in_numpy):
    def count(scores, cells, columns, rows, limits):
        ops = namespace(scores)
        return ops.count_below(ops.hide(scores, cells, columns), rows, limits)

    random = np.random.default_rng(0)
    scores = random.choice(np.float32([0, 1, 2, np.nan]), (5, STRIP // 3))
    cells, columns = np.int32([[0, 4, -1], [0, 7, -1]]), np.arange(scores.shape[1]) == 3
    rows, limits = np.int32([4, 0, 0, 2, 4]), np.float32([1, 0, 2, 1, 0])
    scores[0, 0] = scores[-1, -1] = 9
    visible = scores.copy()
    visible[0, 0] = visible[4, 7] = visible[:, 3] = -1
    expected = 2 * (limits > visible[rows].T).sum(0) + (limits == visible[rows].T).sum(0)
    run = count if in_numpy else backend.compiled(count, [])
    counts = backend.to_numpy(run(scores, cells, columns, rows, limits))
    np.testing.assert_array_equal(counts, expected)


def test_cosines_sines_and_their_gradients_equal_numpys():
    values = np.linspace(-500, 500, 100_001, dtype="float32")
    angles, exact = keras.Variable(values), values.astype("float64")
    cos, sin = map(backend.to_numpy, backend.cos_sin(angles.value))
    np.testing.assert_allclose(cos + 1j * sin, np.exp(1j * exact), atol=1e-6)

    def weighted():
        cos, sin = backend.cos_sin(angles.value)
        return ops.sum(cos + 2 * sin)

    (slopes,) = backend.value_and_grad(weighted, [angles])[1]
    expected = 2 * np.cos(exact) - np.sin(exact)
    np.testing.assert_allclose(backend.to_numpy(slopes), expected, atol=3e-6)
