"""Random numbers that are a pure function of (seed, step), and the same on every backend."""

import math

import numpy as np
from keras import ops

from kgfit.backend import Tensor

_GOLDEN = -1640531527  # 2³² / φ as an int32: consecutive multiples are spread evenly.


class Stream:
    """The draws of one step: a hash of a counter, far cheaper to compile than a generator."""

    def __init__(self, seed: int, step: Tensor) -> None:
        spread = np.random.SeedSequence(seed).generate_state(1).view(np.int32)[0]
        self._key = _mix(ops.cast(step, "int32") + int(spread))
        self._drawn = 0

    def bits(self, *shape: int) -> Tensor:
        """Integers below 2³¹."""
        start, self._drawn = self._drawn, self._drawn + math.prod(shape)
        counters = ops.arange(start, self._drawn, dtype="int32")
        return ops.reshape(_mix(counters * _GOLDEN + self._key) & 0x7FFFFFFF, shape)

    def below(self, limit: int, *shape: int) -> Tensor:
        """Integers from 0 to `limit - 1`."""
        return self.bits(*shape) % limit

    def chance(self, probability: float, *shape: int) -> Tensor:
        """Booleans, each true with `probability`."""
        return self.bits(*shape) < int(probability * (2**31 - 1))


def _mix(value: Tensor) -> Tensor:
    """MurmurHash3's finaliser, in int32 because torch has no unsigned arithmetic."""
    for shift, factor in ((16, -2048144789), (13, -1028477387), (16, 1)):
        value = (value ^ (ops.right_shift(value, shift) & (2 ** (32 - shift) - 1))) * factor
    return value
