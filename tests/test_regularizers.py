import keras
import numpy as np
import pytest
from keras import ops

import kgfit
from kgfit.regularizers import DURA, N3, MeanSquare, Regularizer
from tests import oracles


class Relations(Regularizer):
    def of_queries(self, interaction, anchors, relations, answers):
        return self.weight * ops.sum(relations**2, axis=-1)


@pytest.mark.long
@pytest.mark.backend
def test_each_penalty_adds_its_formula_to_the_loss(tiny, tmp_path):
    model = oracles.randomized(kgfit.ComplEx.from_graph(tiny, 2, reciprocal=False))
    nodes, relations = model.get_weights()
    ids = np.asarray(tiny.train).T
    parts = np.stack([nodes[ids[0]], relations[ids[1]], nodes[ids[2]]])
    head, relation, tail = sizes = np.abs(parts[..., :2] + 1j * parts[..., 2:])
    expected = {
        None: 0,
        N3(0.1): 0.1 * (sizes**3).sum(axis=(0, 2)),
        DURA(0.1): 0.1 * ((head**2 + tail**2) * (0.5 + 1.5 * relation**2)).sum(axis=1),
        MeanSquare(0.1): 0.1 * ((nodes**2).mean() + (relations**2).mean()),
        Relations(0.1): 0.1 * (relation**2).sum(axis=1),
        keras.regularizers.L1L2(0.1): 0.1 * np.abs(parts).sum(axis=(0, 2)),
    }
    losses = []
    for regularizer in expected:
        model.compile(keras.optimizers.SGD(0.0), regularizer=regularizer)
        losses.append(model.train_on_batch(tiny.train))
    np.testing.assert_allclose(losses, [losses[0] + np.mean(p) for p in expected.values()], 1e-5)

    model.compile(regularizer=Relations(0.1))
    model.save(tmp_path / "model.keras")
    assert kgfit.load(tmp_path / "model.keras").recipe.regularizer == Relations(0.1)
