"""Weights that follow from one seed and can be drawn again."""

import copy
import math
import random
from typing import Any

import keras
import numpy as np

from kgfit.backend import Tensor
from kgfit.checks import whole


class SeededLayer(keras.layers.Layer):
    """A layer that gives each weight, and each reset, a seed of its own out of `seed`."""

    def __init__(self, seed: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = None if seed is None else whole("seed", seed, least=0)
        # Python's generator is the one that `keras.utils.set_random_seed` fixes.
        self._random = random.Random(random.getrandbits(64) if seed is None else self.seed)

    def reset_parameters(self) -> None:
        """Draw fresh weights."""
        raise NotImplementedError

    def _next_seed(self) -> int:
        return self._random.randrange(2**30)

    def _draw(self, initializer: keras.Initializer, variable: keras.Variable) -> None:
        """Fill `variable`, treating each matrix of a stack as a weight of its own."""
        shape = tuple(variable.shape)
        initializer = copy.copy(initializer)
        if initializer.get_config().get("seed", 0) is None:
            initializer.seed = self._next_seed()
        if isinstance(initializer, keras.initializers.VarianceScaling):
            # Keras would count the stack as a receptive field, and shrink every matrix by it.
            initializer.scale *= math.prod(shape[:-2])
        if bounds := _uniform_bounds(initializer, shape):
            # Drawn on the host, because each backend's generator gives other numbers for a seed.
            values = np.random.default_rng(initializer.seed).random(shape, np.float32)
            values *= bounds[1] - bounds[0]
            variable.assign(np.add(values, bounds[0], out=values))
            return
        is_identity = isinstance(initializer, keras.initializers.Identity)
        drawn: Tensor = initializer(shape[-2:] if is_identity else shape, dtype=variable.dtype)
        variable.assign(keras.ops.broadcast_to(drawn, shape))

    def _table(self, rows: int, channels: int, name: str) -> keras.layers.Embedding:
        table = keras.layers.Embedding(rows, channels, "zeros", name=name, dtype=self.dtype_policy)
        table.build()
        return table

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed}


def _uniform_bounds(initializer: Any, shape: tuple[int, ...]) -> tuple[float, float] | None:
    """The range of a plain or a Glorot uniform initializer with a whole number for a seed."""
    kind, initializers = type(initializer), keras.initializers
    if not isinstance(getattr(initializer, "seed", None), int):
        return None
    if kind is initializers.RandomUniform:
        return initializer.minval, initializer.maxval
    if kind is initializers.GlorotUniform and len(shape) > 1:
        limit = math.sqrt(6 / sum(shape[-2:]))
        return -limit, limit
    return None
