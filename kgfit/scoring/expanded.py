"""Distances in which the relation acts on the candidate too, or that have biases.

Multiplying out the square leaves matrix products, and terms of the query or the candidate alone.
"""

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.similarities import Similarity, dot, euclidean
from kgfit.scoring.vectors import norm, root


class _Expanded(Similarity):
    is_distance, is_product, broadcasts = True, True, False
    cost = 3  # Two products, and the distances.


class Stretched(_Expanded):
    """`-‖query - stretch * candidate‖₂`."""

    def pairs(self, query: Tensor, stretch: Tensor, candidate: Tensor) -> Tensor:
        return -norm(query - stretch * candidate, 2)

    def prepare(self, candidates: Tensor) -> tuple[Tensor]:
        return (namespace(candidates).concatenate([candidates, candidates**2], axis=-1),)

    def matrix(self, queries: Tensor, stretches: Tensor, powers: Tensor) -> Tensor:
        ops = namespace(queries)
        once = ops.optimization_barrier
        factors = ops.concatenate([-2 * queries * stretches, stretches**2], axis=-1)
        return -root(once(dot(queries, queries))[:, None] + once(dot.matrix(factors, powers)))


class OnHyperplane(_Expanded):
    """`-‖query - candidate⊥‖₂`, or its square, where `⊥` projects along a unit `normal`."""

    def __init__(self, squared: bool) -> None:
        self.squared = squared

    def pairs(self, query: Tensor, normal: Tensor, candidate: Tensor) -> Tensor:
        gap = query - candidate + dot(candidate, normal)[..., None] * normal
        return self._scores(dot(gap, gap))

    def prepare(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        return euclidean.prepare(candidates)

    def matrix(
        self, queries: Tensor, normals: Tensor, candidates: Tensor, squares: Tensor
    ) -> Tensor:
        once = namespace(queries).optimization_barrier
        projected = queries - dot(queries, normals)[:, None] * normals
        mixed, along = (once(dot.matrix(part, candidates)) for part in (-2 * projected, normals))
        return self._scores(once(dot(queries, queries))[:, None] + squares[None] + mixed - along**2)

    def _scores(self, squares: Tensor) -> Tensor:
        return -squares if self.squared else -root(squares)


class BiasedSquare(_Expanded):
    """`bias + candidate's bias - ‖query - candidate‖²`. A candidate's bias ends its row."""

    cost = 2

    def pairs(self, query: Tensor, bias: Tensor, candidate: Tensor) -> Tensor:
        gap = query - candidate[..., : query.shape[-1]]
        return bias + candidate[..., -1] - dot(gap, gap)

    def prepare(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        vectors, squares = euclidean.prepare(candidates[:, :-2])
        return vectors, candidates[:, -1] - squares

    def matrix(self, queries: Tensor, biases: Tensor, candidates: Tensor, terms: Tensor) -> Tensor:
        once = namespace(queries).optimization_barrier
        own, mixed = once(biases - dot(queries, queries)), once(dot.matrix(2 * queries, candidates))
        return own[:, None] + terms[None] + mixed
