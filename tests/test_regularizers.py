import numpy as np
import pytest
from keras import ops

import kgfit
from kgfit.regularizers import DURA, N3, MeanSquare


@pytest.mark.backend
def test_the_penalties_of_queries_equal_their_formulas():
    parts = np.random.default_rng(0).normal(size=(3, 5, 4)).astype("float32")
    head, relation, tail = sizes = np.abs(parts[..., :2] + 1j * parts[..., 2:])
    expected = {
        N3(0.1): 0.1 * (sizes**3).sum(axis=(0, 2)),
        DURA(0.1): 0.1 * ((head**2 + tail**2) * (0.5 + 1.5 * relation**2)).sum(axis=1),
        MeanSquare(0.1): 0,
    }
    for regularizer, values in expected.items():
        given = regularizer.of_queries(kgfit.ComplEx(2, 1, 2), *map(ops.convert_to_tensor, parts))
        np.testing.assert_allclose(ops.convert_to_numpy(given), values, rtol=1e-5)
