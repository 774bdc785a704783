"""Penalties on the size of vectors: pass one of these as `compile(regularizer=...)`."""

from dataclasses import dataclass, field
from typing import Any

import keras
from keras import ops

from kgfit import checks
from kgfit.backend import Tensor
from kgfit.scoring import dot, root
from kgfit.settings import Setting

__all__ = ["DURA", "N3", "Lp", "MeanSquare", "Regularizer"]


@dataclass(frozen=True)
class Regularizer(Setting):
    """A penalty, multiplied by `weight`."""

    weight: float

    def __post_init__(self) -> None:
        checks.real("weight", self.weight)

    def of_queries(self, model: Any, anchors: Tensor, relations: Tensor, answers: Tensor) -> Tensor:
        """The penalties `(n,)` of queries, from their three parts' vectors `(n, channels)`."""
        return 0.0


@dataclass(frozen=True)
class Lp(Regularizer):
    """`weight * sum(|x|^p)` over each query's anchor, relation and answer.

    An entity is so penalised as often as it occurs. For a complex channel, `|x|` is the modulus.
    """

    p: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.real("p", self.p, least=1)

    def of_queries(self, model: Any, anchors: Tensor, relations: Tensor, answers: Tensor) -> Tensor:
        return sum(self.of_rows(part, model.is_complex) for part in (anchors, relations, answers))

    def of_rows(self, vectors: Tensor, is_complex: bool) -> Tensor:
        """The penalties `(n,)` of vectors `(n, channels)`."""
        vectors = ops.cast(vectors, "float32")  # An encoder's may be in half precision.
        if self.p == 2:
            return self.weight * ops.sum(vectors * vectors, axis=-1)
        parts = ops.reshape(vectors, (vectors.shape[0], 1 + is_complex, -1))
        fixed = ops.stop_gradient(parts)
        sizes = root(fixed[:, :1] ** 2 + fixed[:, 1:] ** 2) if is_complex else root(fixed**2)
        # With |x|^(p-2) held fixed, the gradient is one pass over memory, and short by p / 2.
        powers = parts * parts * (sizes if self.p == 3 else sizes ** (self.p - 2))
        sums = ops.sum(ops.reshape(powers, vectors.shape), axis=-1)
        return self.weight * (sums + (self.p / 2 - 1) * (sums - ops.stop_gradient(sums)))


@dataclass(frozen=True)
class N3(Lp):
    """`Lp` with `p=3`: the nuclear 3-norm of Lacroix et al. 2018, made for bilinear models."""

    weight: float = 0.05
    p: float = field(default=3.0, init=False, repr=False)


@dataclass(frozen=True)
class DURA(Regularizer):
    """The squared norms of a fact's entities, before and after its relation acts on them.

    From Zhang et al. 2020, "Duality-Induced Regularizer for Tensor Factorization Based Knowledge
    Graph Completion", with the proportions found there for ComplEx.
    """

    weight: float = 0.05

    def of_queries(self, model: Any, anchors: Tensor, relations: Tensor, answers: Tensor) -> Tensor:
        return sum(self.of_rows(ends, model.query(ends, relations)) for ends in (anchors, answers))

    def of_rows(self, vectors: Tensor, moved: Tensor) -> Tensor:
        """The penalties `(n,)` of entities `(n, channels)` and of their queries."""
        return self.weight * (0.5 * dot(vectors, vectors) + 1.5 * dot(moved, moved))


@dataclass(frozen=True)
class MeanSquare(Regularizer):
    """`weight * (mean(entities²) + mean(relations²))` over whole tables; takes the dense step."""

    def of_tables(self, *tables: Tensor) -> Tensor:
        return self.weight * sum(
            ops.mean(ops.square(ops.cast(table, "float32"))) for table in tables
        )


def get(identifier: Any) -> Regularizer | None:
    """The regularizer that a name, an N3 weight or Keras's `L1` or `L2` stands for."""
    if identifier is None or isinstance(identifier, Lp | DURA | MeanSquare):
        return identifier
    if isinstance(identifier, keras.regularizers.L1):
        return Lp(float(identifier.l1), p=1)
    if isinstance(identifier, keras.regularizers.L2):
        return Lp(float(identifier.l2))
    if isinstance(identifier, str):
        named = {"n3": N3(), "dura": DURA(), "l1": Lp(1e-3, p=1), "l2": Lp(1e-2), "none": None}
        return named[checks.one_of("regularizer", identifier.lower(), named)]
    weight = checks.real("regularizer", identifier)
    return N3(weight) if weight else None
