import keras
import numpy as np
import pytest

from kgfit import backend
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


@pytest.mark.parametrize("count", [4, 600], ids=["at once", "in chunks"])
def test_compiled_scores_and_gradients_equal_the_formula(count, run_compiled):
    rng = np.random.default_rng(1)
    head, relation, tail = ids = rng.integers(0, [[5], [3], [5]], (3, count))
    decoder, z = DistMultDecoder(3, 4, seed=0), keras.Variable(Z)
    variables = [z, *decoder.weights]

    def loss_and_gradients(*ids):
        return backend.value_and_grad(lambda: keras.ops.sum(decoder(z, *ids) ** 2), variables)

    loss, gradients = run_compiled(loss_and_gradients, variables, *ids)
    relations = np.asarray(decoder.rel_emb.embeddings)
    h, r, t = Z[head], relations[relation], Z[tail]
    scores = np.sum(h * r * t, axis=1, keepdims=True)
    of_z, of_relations = np.zeros_like(Z), np.zeros_like(relations)
    for total, rows, others in (
        (of_z, head, r * t),
        (of_relations, relation, h * t),
        (of_z, tail, h * r),
    ):
        np.add.at(total, rows, 2 * scores * others)
    assert loss == pytest.approx(np.sum(scores**2), rel=1e-4)
    for gradient, expected in zip(gradients, (of_z, of_relations), strict=True):
        np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.skipif(backend.NAME == "torch", reason="torch does not trace, so it raises")
@pytest.mark.parametrize("count", [4, 600], ids=["at once", "in chunks"])
def test_a_traced_id_out_of_range_gives_its_triplet_nan(count, run_compiled):
    decoder, ids = DistMultDecoder(3, 4), np.zeros((3, count), "int32")
    ids[:, :3] = np.diag([5, 3, -1])
    scores = run_compiled(lambda *ids: decoder(Z, *ids), decoder.weights, *ids)
    assert np.flatnonzero(np.isnan(scores)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("triplet", "message"),
    [((5, 0, 0), "head holds 5"), ((0, 3, 0), "relation holds 3"), ((0, 0, -1), "tail holds -1")],
)
def test_ids_out_of_range_are_refused(triplet, message):
    with pytest.raises(ValueError, match=message):
        DistMultDecoder(3, 4)(Z, *np.array(triplet)[:, None])
