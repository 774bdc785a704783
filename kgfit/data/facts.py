"""Facts as columns of labels: what every reader gives, and what graphs are indexed from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import TEXT, chained, to_arrow
from kgfit.data.names import Names
from kgfit.data.source import Source
from kgfit.data.triplets import read_only
from kgfit.data.vocabulary import Vocabulary


class Literals(NamedTuple):
    """The statements whose object is a value and no entity, as three columns of text."""

    ids: pa.Array
    keys: pa.Array
    values: pa.Array


@dataclass(frozen=True)
class Piece:
    """A run of facts from one file or table, and what was assumed without being told."""

    source: Source
    size: int
    first_rows: str = ""  # As an error shows them.
    columns: tuple[int, ...] = (0, 1, 2)  # The positions of head, relation and tail.
    assumes_no_header: bool = False
    assumes_order: bool = False
    assumes_spelling: bool = False  # That `2` and `2.0` are two labels.
    merges_case: bool | None = False  # None assumes that `Lyon` and `lyon` are two labels.
    is_exact: bool = False  # Whether kgfit wrote it.
    split_column: str | None = None  # An unused column that seems to hold the user's own split.


@dataclass(frozen=True)
class Facts:
    """Columns of labels, with what came beside them."""

    head: pa.ChunkedArray
    relation: pa.ChunkedArray
    tail: pa.ChunkedArray
    weights: np.ndarray | None = None
    others: dict[str, Any] = field(default_factory=dict)  # The unused columns.
    pieces: tuple[Piece, ...] = ()
    false: Facts | None = None  # The rows that `false_if=` marks; None without such a column.
    names: tuple[Names, ...] = ()
    blank_scope: str | None = None  # A digest of the RDF that its blank nodes belong to.
    literals: tuple[Literals, ...] = ()

    def __len__(self) -> int:
        return len(self.relation)

    @property
    def split_piece(self) -> Piece | None:
        """The first piece with a column that seems to hold the user's own split."""
        return next((piece for piece in self.pieces if piece.split_column), None)

    @classmethod
    def joined(cls, parts: Sequence[Facts]) -> Facts:
        """The facts of several files, each with blank nodes of its own."""
        if len(parts) == 1:
            return parts[0]
        parts = [part.with_own_blank_nodes() for part in parts]
        weights = [np.ones(len(it)) if it.weights is None else it.weights for it in parts]
        filled = [part for part in parts if len(part)] or parts
        common = [name for name in filled[0].others if all(name in it.others for it in filled)]
        false = [part.false for part in parts if part.false is not None]
        return cls(
            chained([part.head for part in parts]),
            chained([part.relation for part in parts]),
            chained([part.tail for part in parts]),
            np.concatenate(weights) if any(it.weights is not None for it in parts) else None,
            {name: _Chain([part.others[name] for part in filled]) for name in common},
            tuple(piece for part in parts for piece in part.pieces),
            cls.joined(false) if false else None,
            tuple(names for part in parts for names in part.names),
            literals=tuple(literals for part in parts for literals in part.literals),
        )

    def ids(self, entities: Vocabulary, relations: Vocabulary) -> np.ndarray:
        """The facts as `(n, 3)` ids of existing vocabularies."""
        ends = entities.ids(chained([self.head, self.tail]))
        columns = [ends[: len(self)], relations.ids(self.relation), ends[len(self) :]]
        return read_only(np.stack(columns, axis=1))

    def rows(self, keep: np.ndarray) -> Facts:
        """The labels and weights of the rows that a mask selects."""
        head, relation, tail = (it.filter(keep) for it in (self.head, self.relation, self.tail))
        return Facts(head, relation, tail, None if self.weights is None else self.weights[keep])

    def described(self, **changes: Any) -> Facts:
        """The same facts with these fields of each `Source` changed."""
        pieces = (replace(it, source=replace(it.source, **changes)) for it in self.pieces)
        return replace(self, pieces=tuple(pieces))

    def relabelled(self, entity: Callable, relation: Callable = lambda column: column) -> Facts:
        """The same facts, true and false, with each column of labels passed through a function."""
        false = None if self.false is None else self.false.relabelled(entity, relation)
        head, tail = entity(self.head), entity(self.tail)
        return replace(self, head=head, relation=relation(self.relation), tail=tail, false=false)

    def with_own_blank_nodes(self, known: Vocabulary | None = None) -> Facts:
        """Renames `_:b0` to `_:b0@1f0c3a9e`; given `known`, only where it has that label."""
        if self.blank_scope is None:
            return self

        def scoped(labels: Any) -> Any:
            renamed = pc.replace_substring_regex(labels, "^(_:[^@]*)$", rf"\1@{self.blank_scope}")
            return (
                renamed if known is None else pc.if_else(known.find(renamed) >= 0, renamed, labels)
            )

        return replace(self.renamed(scoped), blank_scope=None)

    def renamed(self, entity: Callable, relation: Callable = lambda column: column) -> Facts:
        """Like `relabelled`, and the names and literals follow their entities."""
        names = tuple(replace(names, ids=entity(names.ids)) for names in self.names)
        literals = tuple(it._replace(ids=entity(it.ids)) for it in self.literals)
        return replace(self.relabelled(entity, relation), names=names, literals=literals)


@dataclass(frozen=True)
class _Chain:
    """One unused column of several files, put together only if it is ever used."""

    parts: list[Any]

    def to_arrow(self) -> pa.ChunkedArray:
        columns = [to_arrow(part) for part in self.parts]
        kinds = {column.type for column in columns}
        return chained(columns, kinds.pop() if len(kinds) == 1 else TEXT)
