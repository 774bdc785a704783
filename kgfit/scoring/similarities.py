"""Similarities between a query and a candidate."""

from collections.abc import Callable, Sequence
from typing import Any

from kgfit.scoring.arrays import Tensor, namespace, with_list_axis
from kgfit.scoring.vectors import norm, root


class Similarity:
    """How well a candidate answers a query. Higher is better.

    A query is one tensor or, as for a formula with a bias, several, which come first among the
    arguments of `pairs` and `matrix`.

    Args:
        function: Maps a query and a candidate `(..., channels)`, which broadcast, to `(...)`.
        is_distance: Whether its scores are negated distances.
    """

    #: Scores are negated distances, apart from any biases.
    is_distance = False
    #: `matrix` is a matrix product, so hundreds of negatives cost little.
    is_product = False
    #: `matrix` builds a `(queries, candidates, channels)` tensor.
    broadcasts = True
    #: Otherwise, the floats of memory to allow for each of its scores.
    cost = 1
    #: A cheaper similarity whose `matrix` puts each query's candidates in the same order.
    order: Similarity | None = None

    def __init__(
        self, function: Callable[..., Tensor] | None = None, is_distance: bool = False
    ) -> None:
        self._function: Any = function
        self.is_distance = is_distance or self.is_distance

    def __call__(self, *tensors: Tensor) -> Tensor:
        return self.pairs(*tensors)

    def pairs(self, *tensors: Tensor) -> Tensor:
        """Each query against its own candidate: `(..., channels)` each gives `(...)`."""
        return self._function(*tensors)

    def prepare(self, candidates: Tensor) -> tuple[Tensor, ...]:
        """What `matrix` needs of candidates `(n, channels)`; kept from query to query."""
        return (candidates,)

    def matrix(self, *tensors: Tensor) -> Tensor:
        """The scores `(q, n)` of `q` queries against `n` prepared candidates."""
        return self.pairs(*with_list_axis(tensors[:-1]), tensors[-1][None])


class Dot(Similarity):
    """`sum(query * candidate)`."""

    is_product, broadcasts = True, False

    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        return namespace(query, candidate).sum(query * candidate, axis=-1)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return namespace(queries).products(queries, candidates)


class _EuclideanOrder(Similarity):
    """`2 query · candidate - ‖candidate‖²`: the query's own norm and the root change no order.

    A candidate's squared norm is one more channel, so the product is the only pass.
    """

    is_product, broadcasts = True, False

    def prepare(self, candidates: Tensor) -> tuple[Tensor]:
        ops, (_, squares) = namespace(candidates), euclidean.prepare(candidates)
        return (ops.concatenate([candidates, squares[:, None]], axis=1),)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        ops = namespace(queries)
        factors = ops.concatenate([2 * queries, -ops.ones_like(queries[:, :1])], axis=1)
        return dot.matrix(factors, candidates)


class Euclidean(Similarity):
    """`-‖query - candidate‖₂`."""

    is_distance, is_product, broadcasts = True, True, False
    cost = 2  # The product, and the distances.

    def pairs(self, query: Tensor, candidate: Tensor) -> Tensor:
        return -norm(query - candidate, 2)

    def prepare(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        ops = namespace(candidates)
        columns = ops.transpose(candidates)  # The layout in which ranking keeps them.
        return candidates, ops.optimization_barrier(ops.sum(columns * columns, axis=0))

    def matrix(self, queries: Tensor, candidates: Tensor, squares: Tensor) -> Tensor:
        once = namespace(queries).optimization_barrier
        own, mixed = once(dot(queries, queries)), once(dot.matrix(-2 * queries, candidates))
        return -root(own[:, None] + squares[None] + mixed)


class SumOfGaps(Similarity):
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
        ops = namespace(query, candidate)
        return -ops.sum(self.gap(ops.split(query - candidate, self.parts, axis=-1)), axis=-1)

    def matrix(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return -namespace(queries).sum_of_gaps(self, queries, candidates)


class Manhattan(SumOfGaps):
    """`-‖query - candidate‖₁`."""

    def gap(self, differences: Sequence[Tensor]) -> Tensor:
        return namespace(*differences).abs(differences[0])

    def slopes(self, differences: Sequence[Tensor]) -> list[Tensor]:
        return [namespace(*differences).sign(differences[0])]


class Modulus(SumOfGaps):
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
# Not on the class, as a subclass with another formula has another order.
euclidean.order = _EuclideanOrder()


def distance(p: float) -> Similarity:
    """The negated `p`-norm distance, by the fastest way there is."""
    return {1.0: manhattan, 2.0: euclidean}.get(p) or Minkowski(p)
