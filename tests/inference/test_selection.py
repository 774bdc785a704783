import numpy as np
import pytest

from kgfit import backend
from kgfit.scoring.arrays import namespace


@pytest.mark.backend
@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("width", [2, 256, 263])
def test_top_equals_a_full_sort_with_ties_and_hidden_rows(width, compiled):
    random = np.random.default_rng(width)
    scores = random.integers(200, size=(200, width)).astype(np.float32)
    hidden = random.random(scores.shape) < np.linspace(0, 1.1, len(scores))[:, None]
    visible = np.where(hidden, -np.inf, scores)

    def top(*block):
        return namespace(*block).top_visible(*block, 4)

    result = (backend.compiled(top, []) if compiled else top)(scores, hidden)
    columns, values = map(backend.to_numpy, result)
    np.testing.assert_array_equal(values, -np.sort(-visible)[:, :4])
    np.testing.assert_array_equal(np.take_along_axis(visible, columns, axis=1), values)
    assert (np.diff(np.sort(columns)) > 0).all()
