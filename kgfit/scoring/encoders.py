"""Entity encoders: from ids to vectors."""

import dataclasses
from collections.abc import Callable
from typing import Protocol

from kgfit.scoring.arrays import Lookup, Tensor, Transform, look_up


class Table(Protocol):
    """A `keras.layers.Embedding`, or a stand-in that holds a NumPy array."""

    @property
    def embeddings(self) -> Tensor: ...


@dataclasses.dataclass(frozen=True)
class EntityEncoder:
    """Makes an entity's vector from its own row of `table`, by `transform`."""

    table: Table
    transform: Transform

    #: Whether vectors depend on the training facts, and not on the weights alone.
    reads_facts = False

    @property
    def row_tables(self) -> list[Tensor]:
        """The tables of which `vectors` touches only the rows `ids`."""
        return [self.table.embeddings]

    def encode(
        self, training: bool = False, fact_ids: Tensor = None, seed: Tensor = None
    ) -> tuple[Tensor, ...]:
        """The work that all ids share; done once a step, or until the weights change."""
        return ()

    def rows(self, encoded: tuple[Tensor, ...]) -> Tensor:
        """All entities' rows, before `transform`."""
        return encoded[0] if encoded else self.table.embeddings

    def vectors(self, encoded: tuple[Tensor, ...], ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        """The vectors `(n, channels)` of entities `(n,)`."""
        return lookup(self.rows(encoded), ids, self.transform)


@dataclasses.dataclass(frozen=True)
class GraphEncoder(EntityEncoder):
    """Takes the rows from a model's own `encode`, which computes them for the whole graph."""

    compute: Callable[..., Tensor]

    reads_facts = True

    @property
    def row_tables(self) -> list[Tensor]:
        return []

    def encode(
        self, training: bool = False, fact_ids: Tensor = None, seed: Tensor = None
    ) -> tuple[Tensor, ...]:
        if not training and fact_ids is None:
            return (self.compute(),)
        return (self.compute(training=training, hidden=fact_ids, seed=seed),)
