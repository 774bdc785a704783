"""Similarities between a query and a candidate, and the formulas that models share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from keras import ops

from kgfit.backend import Tensor, products, settled

# Floor before a root: its gradient is infinite at zero.
_FLOOR = 1e-18


class Similarity:
    """How well a candidate answers a query. Higher is better.

    Args:
        function: Maps queries and candidates `(..., channels)`, which broadcast, to `(...)`.
    """

    #: Scores are negated distances, so never above zero.
    is_distance = False
    #: `matrix` is a matrix product, so hundreds of negatives cost little.
    is_product = False
    #: `matrix` builds a `(queries, candidates, channels)` tensor.
    broadcasts = True
    #: Otherwise, the floats of memory to allow for each of its scores.
    cost = 1

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor] | None = None) -> None:
        self._function: Any = function

    def __call__(self, query: Tensor, candidate: Tensor) -> Tensor:
        return self.pairs(query, candidate)

    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        """Each query against its own candidate: `(..., channels)` twice gives `(...)`."""
        return self._function(query, candidate)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """All against all: `(q, channels)` and `(n, channels)` give `(q, n)`."""
        return self.pairs(queries[:, None], candidates[None])


class Dot(Similarity):
    """`sum(query * candidate)`."""

    is_product, broadcasts = True, False

    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        return ops.sum(query * candidate, axis=-1)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return products(queries, candidates)


class Euclidean(Similarity):
    """`-‖query - candidate‖₂`."""

    is_distance, is_product, broadcasts = True, True, False
    cost = 2  # The product, and the distances.

    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        return -norm(query - candidate, 2)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        columns = ops.transpose(candidates)  # The layout in which ranking keeps them.
        left, right = settled(dot(queries, queries)), settled(ops.sum(columns * columns, axis=0))
        return -root(left[:, None] + right[None] + settled(dot.matrix(-2 * queries, candidates)))


class _SumOfGaps(Similarity):
    """A distance that adds one gap a channel. No matrix product computes it."""

    is_distance, broadcasts = True, False
    cost = 4  # It passes over its scores many times, so they must fit the cache.
    #: The reals in a channel.
    parts = 1

    def gap(self, differences: Sequence[Tensor]) -> Tensor:
        raise NotImplementedError

    def slopes(self, differences: Sequence[Tensor]) -> list[Tensor]:
        """The derivative of `gap` by each part."""
        raise NotImplementedError

    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        return -ops.sum(self.gap(ops.split(query - candidate, self.parts, axis=-1)), axis=-1)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        # Walking over the channels keeps memory at (queries, candidates), also backwards.
        channels = queries.shape[1] // self.parts
        unrolled = max(size for size in range(1, 21) if channels % size == 0)

        def by_channel(vectors: Tensor) -> Tensor:
            return ops.reshape(ops.transpose(vectors), (self.parts, channels, vectors.shape[0]))

        @ops.custom_gradient
        def distances(left: Tensor, right: Tensor) -> tuple[Tensor, Callable]:
            def differences(channel: Tensor) -> list[Tensor]:
                return [
                    left[part, channel][:, None] - right[part, channel][None]
                    for part in range(self.parts)
                ]

            def add(group: Tensor, total: Tensor) -> Tensor:
                for offset in range(unrolled):
                    total = total + self.gap(differences(group * unrolled + offset))
                return total

            def gradient(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
                weights = args[0] if upstream is None else upstream

                def of_channel(channel: Tensor) -> tuple[Tensor, Tensor]:
                    slopes = ops.stack(self.slopes(differences(channel))) * weights
                    return ops.sum(slopes, axis=2), -ops.sum(slopes, axis=1)

                both = ops.map(of_channel, ops.arange(channels))
                return ops.swapaxes(both[0], 0, 1), ops.swapaxes(both[1], 0, 1)

            start = ops.zeros((left.shape[2], right.shape[2]), left.dtype)
            return ops.fori_loop(0, channels // unrolled, add, start), gradient

        return -distances(by_channel(queries), by_channel(candidates))


class Manhattan(_SumOfGaps):
    """`-‖query - candidate‖₁`."""

    def gap(self, differences: Sequence[Tensor]) -> Tensor:
        return ops.abs(differences[0])

    def slopes(self, differences: Sequence[Tensor]) -> list[Tensor]:
        return [ops.sign(differences[0])]


class Modulus(_SumOfGaps):
    """Minus the sum of the moduli of the complex numbers in `query - candidate`."""

    parts = 2

    def gap(self, differences: Sequence[Tensor]) -> Tensor:
        real, imaginary = differences
        return root(real * real + imaginary * imaginary)

    def slopes(self, differences: Sequence[Tensor]) -> list[Tensor]:
        gap = self.gap(differences)
        return [part / gap for part in differences]


class Minkowski(Similarity):
    """`-‖query - candidate‖ₚ`, for any other `p`."""

    is_distance = True

    def __init__(self, p: float) -> None:
        super().__init__(lambda query, candidate: -norm(query - candidate, p))


dot, euclidean, manhattan, modulus = Dot(), Euclidean(), Manhattan(), Modulus()


def distance(p: float) -> Similarity:
    """The negated `p`-norm distance, by the fastest way there is."""
    return {1.0: manhattan, 2.0: euclidean}.get(p) or Minkowski(p)


def root(squares: Tensor) -> Tensor:
    """A square root whose gradient is finite everywhere."""
    return ops.sqrt(ops.maximum(squares, _FLOOR))


def norm(vectors: Tensor, p: float) -> Tensor:
    """The `p`-norm over the last axis, with a finite gradient at zero."""
    if p == 1:
        return ops.sum(ops.abs(vectors), axis=-1)
    if p == 2:
        return root(dot(vectors, vectors))
    if p == math.inf:
        return ops.max(ops.abs(vectors), axis=-1)
    return ops.maximum(ops.sum(ops.abs(vectors) ** p, axis=-1), 1e-36) ** (1 / p)


def unit(vectors: Tensor, p: float) -> Tensor:
    """`vectors` scaled to a `p`-norm of one."""
    return vectors / ops.maximum(norm(vectors, p), 1e-12)[..., None]


def distmult_query(head: Tensor, relation: Tensor) -> Tensor:
    """DistMult's query: with `dot`, the score is `sum(head * relation * tail)`."""
    return head * relation


def complex_product(left: Tensor, right: Tensor) -> Tensor:
    """The product of complex vectors, each stored as its real parts, then its imaginary parts."""
    (a, b), (c, d) = ops.split(left, 2, axis=-1), ops.split(right, 2, axis=-1)
    return ops.concatenate([a * c - b * d, a * d + b * c], axis=-1)


def conjugate(vectors: Tensor) -> Tensor:
    """The conjugate of complex vectors."""
    real, imaginary = ops.split(vectors, 2, axis=-1)
    return ops.concatenate([real, -imaginary], axis=-1)
