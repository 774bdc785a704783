import keras
import numpy as np
import pytest
from keras import ops

from kgfit import backend

pytestmark = pytest.mark.backend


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
