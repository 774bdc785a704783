import keras
import numpy as np
import pytest

from kgfit.layers import DistMultDecoder

pytestmark = pytest.mark.backend

Z = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")


def test_scores_are_distmult_also_after_a_config_round_trip():
    decoder = DistMultDecoder(3, 4, seed=0)
    head, relation, tail = np.array([[0, 4, 4], [2, 0, 1], [1, 4, 3]])
    expected = np.sum(Z[head] * np.asarray(decoder.rel_emb.embeddings)[relation] * Z[tail], axis=1)
    for layer in (decoder, keras.layers.deserialize(keras.layers.serialize(decoder))):
        scores = keras.ops.convert_to_numpy(layer(Z, head, relation, tail))
        np.testing.assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("triplet", "message"),
    [((5, 0, 0), "head holds 5"), ((0, 3, 0), "relation holds 3"), ((0, 0, -1), "tail holds -1")],
)
def test_ids_out_of_range_are_refused(triplet, message):
    with pytest.raises(ValueError, match=message):
        DistMultDecoder(3, 4)(Z, *np.array(triplet)[:, None])
