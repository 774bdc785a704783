"""Every model, and users' own, with random weights: brute force needs no training."""

import functools

import keras
import numpy as np
import pytest
from keras import ops

import kgfit
from kgfit.inference.blocks import Blocks
from tests.family import KINDS


@pytest.fixture(scope="session", params=KINDS)
def name(request):
    return request.param


@pytest.fixture(scope="session")
def model(name, loaded):
    return loaded(name)


@pytest.fixture(scope="session")
def cube():
    """`cube(model)[anchor, role, answer]`: each score by `call`, which prediction does not use."""

    @functools.cache
    def scores(model):
        nodes, relations = model.num_nodes, model.num_relations
        shape = nodes, relations * (1 + model.reciprocal), nodes
        ids = [ops.convert_to_tensor(part.ravel()) for part in np.indices(shape, np.int32)]
        call = kgfit.backend.compiled(
            functools.partial(keras.Model.__call__, model), model.variables
        )
        values = ops.convert_to_numpy(call(*ids)).reshape(shape)
        return values if model.reciprocal else np.hstack([values, values.transpose(2, 1, 0)])

    return scores


@pytest.fixture
def in_threes(monkeypatch):
    """Candidates are scored three at a time, and queries sixteen."""
    plan = Blocks.__init__

    def narrowed(self, *args):
        plan(self, *args)
        self.width, self.height, self.capacity = 3, 16, 16

    monkeypatch.setattr(Blocks, "__init__", narrowed)
