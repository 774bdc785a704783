import keras
import numpy as np
import pytest
from keras import ops

import kgfit

pytestmark = pytest.mark.backend


class ByCall(kgfit.KGEModel):
    def call(self, head_index, rel_type, tail_index, training=False):
        query = self.node_emb(head_index) * self.rel_emb(rel_type)
        return ops.sum(query * self.node_emb(tail_index), axis=-1)


KINDS = {**kgfit.models.MODELS, "by_call": ByCall}
QUICK = ("rgcn", "by_call")  # Those whose layers compute in half precision.


@pytest.mark.long
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in KINDS]
)
def test_a_mixed_policy_trains_and_leaves_answers_in_float32(name, tiny, tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = KINDS[name].from_graph(tiny, hidden_channels=8, seed=0)
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile()
    losses = model.fit(tiny.train, epochs=30, verbose=0).history["loss"]
    assert losses[-1] < 0.8 * losses[0]
    assert np.isfinite(float(model.loss(*np.asarray(tiny.train).T)))
    model.calibrate(tiny.valid).save(tmp_path / "model.keras")
    plain = kgfit.load(tmp_path / "model.keras")
    assert (model.compute_dtype, plain.compute_dtype) == ("bfloat16", "float32")
    assert plain.is_calibrated and model.embeddings().dtype == np.float32
    np.testing.assert_allclose(model.predict(tiny.test), plain.predict(tiny.test), atol=1e-5)
    np.testing.assert_array_equal(model.rank(tiny.train).values, plain.rank(tiny.train).values)
