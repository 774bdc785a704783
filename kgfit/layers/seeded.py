"""Weights that follow from one seed and can be drawn again."""

import copy
import math
import random
from typing import Any

import keras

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
        is_identity = isinstance(initializer, keras.initializers.Identity)
        values: Tensor = initializer(shape[-2:] if is_identity else shape, dtype=variable.dtype)
        variable.assign(keras.ops.broadcast_to(values, shape))

    def _table(self, rows: int, channels: int, name: str) -> keras.layers.Embedding:
        table = keras.layers.Embedding(rows, channels, "zeros", name=name, dtype=self.dtype_policy)
        table.build()
        return table

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed}
