"""Where a training step gets its negatives: pass one of these as `compile(negatives=...)`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from keras import ops

from kgfit import checks
from kgfit.backend import Tensor, take_rows
from kgfit.backend.randomness import Stream
from kgfit.backend.settings import Setting

__all__ = ["AllEntities", "PerTriplet", "Sampler", "Shared"]


class Draw(NamedTuple):
    """The queries of one step, and the wrong answers that each is trained against."""

    #: `(2, batch)`: the anchors, then the answers. With two queries a fact, each is also the other.
    ends: Tensor
    #: `(queries,)`, inverse ids among them.
    relations: Tensor
    #: `(n,)` if shared, `(queries, n)` if not, `None` for all entities.
    negatives: Tensor
    #: Maps entity ids to the log of how often a step draws them, where that varies.
    log_draws: Callable[[Tensor], Tensor] | None = None


Drawing = Callable[[Tensor, Stream], Draw]


@dataclass(frozen=True)
class Sampler(Setting):
    """A way to draw negatives."""

    def queries(self, batch_size: int) -> int:
        """The number of queries that a batch gives."""
        return 2 * batch_size

    def draws(self, batch_size: int) -> int | None:
        """The number of negatives drawn for a batch; `None` for all entities."""
        raise NotImplementedError

    def adds_anchor(self, degrees: np.ndarray, is_distance: bool) -> bool:
        """Whether a softmax also gets each query's own entity as a negative."""
        return False

    def prepare(self, degrees: np.ndarray, num_relations: int) -> Drawing:
        """A function from triplets `(batch, 3)` and a random stream to their `Draw`."""
        raise NotImplementedError


@dataclass(frozen=True)
class AllEntities(Sampler):
    """Every entity is a negative for both sides of every fact."""

    def draws(self, batch_size: int) -> None:
        return None

    def prepare(self, degrees: np.ndarray, num_relations: int) -> Drawing:
        return lambda triplets, stream: Draw(*both_sides(triplets, num_relations), None)


@dataclass(frozen=True)
class Shared(Sampler):
    """Negatives shared by both sides of all the batch's facts, so scoring is one matrix product.

    Args:
        count: The negatives a step.
        by_degree: The share drawn in proportion to the entities' degrees; the rest are uniform.
        anchor: Whether, under the softmax, each query's own entity is one more negative. It is
            often the hardest of all, and in a large graph it is almost never drawn. `None` adds it
            except for a dot product on a dense graph, where it lowers the MRR.
    """

    count: int = 512
    by_degree: float = 0.0
    anchor: bool | None = False

    def __post_init__(self) -> None:
        checks.whole("negatives", self.count, most=2**24)
        if self.anchor is not None:
            checks.flag("anchor", self.anchor)
        if self.by_degree != 1:
            checks.real("by_degree", self.by_degree, below=1)

    def draws(self, batch_size: int) -> int:
        return self.count

    def adds_anchor(self, degrees: np.ndarray, is_distance: bool) -> bool:
        if self.anchor is None:
            return is_distance or is_sparse(int(degrees.sum()) // 2, len(degrees))
        return self.anchor

    def prepare(self, degrees: np.ndarray, num_relations: int) -> Drawing:
        popular = int(self.count * self.by_degree)
        uniform, total = self.count - popular, int(degrees.sum())
        if not popular:
            return lambda triplets, stream: Draw(
                *both_sides(triplets, num_relations), stream.below(len(degrees), uniform)
            )
        bounds = ops.convert_to_tensor(np.cumsum(degrees, dtype=np.int32))
        expected = np.maximum(uniform / len(degrees) + degrees * (popular / total), 1e-30)
        log_draws = ops.convert_to_tensor(np.log(expected).astype(np.float32))

        def draw(triplets: Tensor, stream: Stream) -> Draw:
            by_degree = ops.searchsorted(bounds, stream.below(total, popular), side="right")
            negatives = [stream.below(len(degrees), uniform), ops.cast(by_degree, "int32")]
            return Draw(
                *both_sides(triplets, num_relations),
                ops.concatenate(negatives),
                lambda ids: take_rows(log_draws, ids),
            )

        return draw


@dataclass(frozen=True)
class PerTriplet(Sampler):
    """The classic scheme: a fact's head or tail, with equal odds, is replaced `count` times."""

    count: int = 1

    def __post_init__(self) -> None:
        checks.whole("negatives", self.count, most=2**16)

    def queries(self, batch_size: int) -> int:
        return batch_size

    def draws(self, batch_size: int) -> int:
        return batch_size * self.count

    def prepare(self, degrees: np.ndarray, num_relations: int) -> Drawing:
        def draw(triplets: Tensor, stream: Stream) -> Draw:
            head, relation, tail = ops.unstack(triplets, axis=1)
            of_head, negatives = corrupt(head, tail, len(degrees), self.count, stream)
            ends = ops.where(of_head, ops.stack([tail, head]), ops.stack([head, tail]))
            return Draw(ends, ops.where(of_head, relation + num_relations, relation), negatives)

        return draw


def is_sparse(num_facts: int, num_nodes: int) -> bool:
    """Whether a graph has so few facts an entity that other defaults suit it."""
    return 0 < num_facts < 4 * num_nodes


def corrupt(
    head: Tensor, tail: Tensor, num_nodes: int, count: int, stream: Stream
) -> tuple[Tensor, Tensor]:
    """Whether to replace each head `(n,)` or else its tail, and other entities `(n, count)`."""
    of_head = stream.chance(0.5, head.shape[0])
    others = stream.below(max(num_nodes - 1, 1), head.shape[0], count)
    past_answer = ops.cast(others >= ops.where(of_head, head, tail)[:, None], "int32")
    return of_head, ops.minimum(others + past_answer, num_nodes - 1)


def both_sides(triplets: Tensor, num_relations: int) -> tuple[Tensor, Tensor]:
    """A `Draw`'s `ends` and `relations` for the two queries of each triplet."""
    head, relation, tail = ops.unstack(triplets, axis=1)
    return ops.stack([head, tail]), ops.concatenate([relation, relation + num_relations])
