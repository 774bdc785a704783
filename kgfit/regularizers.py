"""Penalties on the size of vectors: pass one of these as `compile(regularizer=...)`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import keras
from keras import ops

from kgfit import checks
from kgfit.backend import Tensor, optimization_barrier
from kgfit.backend.settings import Setting
from kgfit.scoring import dot, root
from kgfit.scoring.interaction import Interaction

if TYPE_CHECKING:
    from kgfit.training.queries import Queries

__all__ = ["DURA", "N3", "Lp", "MeanSquare", "Regularizer"]


@dataclass(frozen=True)
class Regularizer(Setting):
    """A penalty, multiplied by `weight`. A subclass defines `of_queries`, or else `penalties`.

    >>> class Relations(Regularizer):
    ...     def of_queries(self, interaction, anchors, relations, answers):
    ...         return self.weight * ops.sum(relations**2, axis=-1)
    """

    weight: float

    #: Whether it reads whole tables, which rules out the row-wise update.
    reads_tables: ClassVar = False
    #: Whether it calls the model's `query`.
    needs_query: ClassVar = False

    def __post_init__(self) -> None:
        checks.real("weight", self.weight)

    def penalties(self, queries: Queries) -> Tensor:
        """What is added to each query's loss: `(queries,)`, or one number for all."""
        return optimization_barrier(self.of_queries(queries.interaction, *queries.vectors()))

    def of_queries(
        self, interaction: Interaction, anchors: Tensor, relations: Tensor, answers: Tensor
    ) -> Tensor:
        """The penalties `(n,)` of queries, from their three parts' vectors `(n, channels)`."""
        raise NotImplementedError(f"{type(self).__name__} must define `of_queries`.")


@dataclass(frozen=True)
class Lp(Regularizer):
    """`weight * sum(|x|^p)` over each query's anchor, relation and answer.

    An entity is so penalised as often as it occurs. For a complex channel, `|x|` is the modulus.
    """

    p: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.real("p", self.p, least=1)

    def penalties(self, queries: Queries) -> Tensor:
        return queries.summed(lambda rows: self.of_rows(rows, queries.interaction.is_complex))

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

    needs_query: ClassVar = True

    def penalties(self, queries: Queries) -> Tensor:
        sizes = (0.5 * dot(ends, ends) + 1.5 * dot(moved, moved) for ends, moved in queries.moved())
        return optimization_barrier(self.weight * sum(sizes))


@dataclass(frozen=True)
class MeanSquare(Regularizer):
    """`weight * (mean(entities²) + mean(relations²))` over whole tables; takes the dense step."""

    reads_tables: ClassVar = True

    def penalties(self, queries: Queries) -> Tensor:
        tables = (ops.cast(table, "float32") for table in queries.tables())
        return self.weight * sum(ops.mean(ops.square(table)) for table in tables)


@dataclass(frozen=True)
class OfKeras(Regularizer):
    """One of Keras's regularizers, applied to each query's anchor, relation and answer."""

    regularizer: Any = None

    def penalties(self, queries: Queries) -> Tensor:
        return self.weight * sum(
            self.regularizer(part) / part.shape[0] for part in queries.vectors()
        )


def get(identifier: Any) -> Regularizer | None:
    """The regularizer that a name, an N3 weight or one of Keras's stands for."""
    if identifier is None or isinstance(identifier, Regularizer):
        return identifier
    if isinstance(identifier, keras.regularizers.L1):
        return Lp(float(identifier.l1), p=1)
    if isinstance(identifier, keras.regularizers.L2):
        return Lp(float(identifier.l2))
    if isinstance(identifier, keras.Regularizer):
        return OfKeras(1.0, identifier)
    if isinstance(identifier, str):
        named = {"n3": N3(), "dura": DURA(), "l1": Lp(1e-3, p=1), "l2": Lp(1e-2), "none": None}
        return named[checks.one_of("regularizer", identifier.lower(), named)]
    weight = checks.real("regularizer", identifier)
    return N3(weight) if weight else None
