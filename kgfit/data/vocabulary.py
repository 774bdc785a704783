"""The two-way map between labels and ids."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.escaping import unescaped
from kgfit.data.labels import (
    TEXT,
    from_integers,
    from_strings,
    in_one_piece,
    is_true,
    to_labels,
    to_numpy,
)
from kgfit.data.lookup import AMBIGUOUS, MISSING, IriEndings, Lookup, positions_of, where
from kgfit.data.tensors import as_array

# Ids are 32-bit, and models number the inverse of a relation after all the relations.
MOST_LABELS = {"entity": 2**31 - 1, "relation": 2**30 - 1}

_MOST_SUGGESTED = 20  # Looking for similar labels is slow.


def type_names(cell: str | None) -> list[str]:
    """The types in one cell of `Vocabulary.types`, where `;` or `|` stands between several."""
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[;|]", cell or "")))))


class Resolved(NamedTuple):
    """The int32 id of each label, or -1; and by position, why each of those has none."""

    ids: np.ndarray
    reasons: dict[int, str]


class Vocabulary:
    """The labels of a graph's entities, or of its relations. An id is a label's position.

    It is immutable. Two vocabularies are equal when their ids mean the same, that is when they
    hold the same labels in the same order, whatever their names and types.

    Args:
        labels: Distinct strings.
        kind: `"entity"` or `"relation"`.
        names: A display name or None for each label.
        types: A type or None for each label. Several are joined by `;` or `|`.

    Example:
        >>> Vocabulary(["Q45", "Q29"], names=["Portugal", "Spain"]).ids(["Spain", "Q45"]).tolist()
        [1, 0]
    """

    def __init__(
        self, labels: Any, kind: str = "entity", names: Any = None, types: Any = None
    ) -> None:
        self.kind = kind
        self._size = len(labels)
        if self._size > MOST_LABELS[kind]:
            raise ValueError(
                f"Ids are 32-bit, so a graph holds at most {MOST_LABELS[kind]:,} {kind} labels; "
                f"got {self._size:,}."
            )
        numbered = isinstance(labels, range) and labels == range(self._size)
        self._labels = None if numbered else self._column(labels, "labels")
        self._names, self._types = self._column(names, "names"), self._column(types, "types")
        self._by_label, self._by_name = Lookup(self._labels), Lookup(self._names)
        self._by_ending = IriEndings(self._labels)

    @classmethod
    def numbered(cls, n: int, kind: str = "entity") -> Vocabulary:
        """The labels "0" to "n - 1", in constant memory."""
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"The {kind} count must be a positive whole number; got {n!r}.")
        return cls(range(min(n, 2**62)), kind)

    @property
    def is_numbered(self) -> bool:
        """Whether it has only ids, and no labels of its own."""
        return self._labels is None

    @property
    def labels(self) -> pa.Array:
        """The label of each id."""
        return self.labels_of(np.arange(self._size)) if self._labels is None else self._labels

    @property
    def names(self) -> pa.Array | None:
        """The display name of each id, null where it has none; None if none has."""
        return self._names

    @property
    def types(self) -> pa.Array | None:
        """The types of each id as one cell for `type_names`, or null; None if none has any."""
        return self._types

    @property
    def distinct_types(self) -> list[str]:
        """Each type once, in order of first appearance."""
        return list(dict.fromkeys(name for cell in self._type_cells() for name in type_names(cell)))

    def ids(self, labels: Any) -> np.ndarray:
        """The int32 id of each label, or else display name, or else ending of one IRI."""
        queries = _queries(labels)
        ids = self._resolve(queries)
        if (ids < 0).any():
            first = int(np.argmax(ids < 0))
            others = len(where(queries, ids < 0).unique()) - 1
            raise ValueError(self._reason(queries[first].as_py(), ids[first], others))
        return ids

    def resolve(self, labels: Any) -> Resolved:
        """Like `ids`, but a label that is unknown or ambiguous gets a reason and raises nothing."""
        queries = _queries(labels)
        ids = self._resolve(queries)
        by_query: dict[str, str] = {}
        reasons = {}
        for position in np.flatnonzero(ids < 0).tolist():
            if (query := queries[position].as_py()) not in by_query:
                suggests = len(by_query) < _MOST_SUGGESTED
                by_query[query] = self._reason(query, ids[position], suggests=suggests)
            reasons[position] = by_query[query]
        return Resolved(ids.clip(MISSING), reasons)

    def find(self, labels: Any) -> np.ndarray:
        """The id of each label, or -1. Display names are not consulted."""
        queries = _queries(labels)
        if not self.is_numbered:
            return self._by_label.find(queries)
        numbers = _as_ids(queries)
        return np.where(numbers < self._size, numbers, MISSING).astype(np.int32)

    def checked(self, ids: Any) -> np.ndarray:
        """The ids as an array, if they are whole numbers within range."""
        ids = as_array(ids)
        if not ids.size:
            return ids.astype(np.int32)
        if ids.dtype.kind not in "iu":
            raise ValueError(f"Ids must be integers; got {self.kind} ids of type {ids.dtype}.")
        for extreme in (ids.min(), ids.max()):
            if not 0 <= extreme < self._size:
                raise ValueError(
                    f"The {self.kind} id {extreme} is out of range: ids run from 0 to "
                    f"{self._size - 1}."
                )
        return ids

    def take(self, ids: Any) -> list[str]:
        """The labels of the ids, as a flat list."""
        return self.labels_of(ids).to_pylist()

    def labels_of(self, ids: Any) -> pa.Array:
        """The labels of the ids, as an Arrow array."""
        positions = from_integers(self.checked(ids))
        return positions.cast(TEXT) if self._labels is None else self._labels.take(positions)

    def display(self, ids: Any) -> list[str]:
        """The names of the ids where they have one, and otherwise their labels."""
        labels = self.labels_of(ids)
        if self._names is not None and len(labels):
            labels = pc.coalesce(self._names.take(from_integers(ids)), labels)
        return labels.to_pylist()

    def of_type(self, type: str) -> np.ndarray:
        """The ids that have this type, alone or among others."""
        if self._types is None:
            raise ValueError(
                f"No {self.kind} has a type. Attach types with `with_names`, or with "
                "`kgfit train --names`."
            )
        wanted = set(type_names(str(type)))
        cells = [cell for cell in self._type_cells() if wanted <= set(type_names(cell))]
        if not wanted or not cells:
            known = ", ".join(map(repr, self.distinct_types[:20]))
            raise ValueError(f"Unknown type {type!r}. The types include {known}.")
        return positions_of(self._types, *cells)

    def described(self, names: Any, types: Any) -> Vocabulary:
        """The same labels with these names and types."""
        labels = range(self._size) if self._labels is None else self._labels
        return Vocabulary(labels, self.kind, names, types)

    def extended(self, labels: Any) -> Vocabulary:
        """This vocabulary, followed by those of the labels that it cannot look up.

        One without labels stays so if it is given only numbers, and grows to the largest.
        """
        queries = _queries(labels).unique()
        new = where(queries, self._resolve(queries) == MISSING)
        if not len(new):
            return self
        if self.is_numbered and (numbers := _as_ids(new)).min() >= 0:
            grown = Vocabulary.numbered(int(numbers.max()) + 1, self.kind)
        else:
            grown = Vocabulary(pa.concat_arrays([self.labels, new]), self.kind)
        names, types = (
            column and pa.concat_arrays([column, pa.nulls(len(grown) - len(self), TEXT)])
            for column in (self._names, self._types)
        )
        return grown.described(names, types)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[str]:
        for start in range(0, self._size, 65_536):
            yield from self.take(np.arange(start, min(start + 65_536, self._size)))

    def __contains__(self, label: object) -> bool:
        return isinstance(label, str) and bool(self._resolve(_queries(label))[0] != MISSING)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return len(self) == len(other) and (
            self._labels is other._labels or self.labels.equals(other.labels)
        )

    def __hash__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        first = [repr(label) for label in self.take(np.arange(min(3, self._size)))]
        return f"Vocabulary({', '.join(first + ['...'] * (self._size > 3))}; {self._size:,} labels)"

    def _column(self, values: Any, what: str) -> pa.Array | None:
        if values is None:
            return None
        column = in_one_piece(to_labels(values, what))
        if len(column) != self._size:
            raise ValueError(f"Got {len(column):,} {what} for {self._size:,} labels.")
        return column if what == "labels" or column.null_count < len(column) else None

    def _type_cells(self) -> list[str]:
        return [] if self._types is None else self._types.unique().drop_null().to_pylist()

    def _resolve(self, queries: pa.Array) -> np.ndarray:
        ids = self.find(queries)
        if self._names is not None and (unknown := ids == MISSING).any():
            ids[unknown] = self._by_name.find(where(queries, unknown))
        if not self.is_numbered and (unknown := ids == MISSING).any():
            ids[unknown] = self._by_ending.find(where(queries, unknown))
        if (ids == MISSING).any():  # A label that was copied from one of kgfit's CSV files.
            rows = np.flatnonzero((ids == MISSING) & is_true(pc.starts_with(queries, "'")))
            cells = queries.take(from_integers(rows)).to_pylist()
            ids[rows] = self.find(from_strings([unescaped(cell) for cell in cells]))
        return ids

    def _reason(self, query: str, outcome: int, others: int = 0, suggests: bool = True) -> str:
        if outcome == AMBIGUOUS:
            named = np.arange(0) if self._names is None else positions_of(self._names, query)
            owners = named if len(named) else self._by_ending.owners(query)
            listed = ", ".join(map(repr, self.take(owners[:20]))) + ", ..." * (len(owners) > 20)
            return f"The name {query!r} is ambiguous. Use one of its {len(owners)} ids: {listed}."
        message = f"Unknown {self.kind} {query!r}" + f" (and {others:,} more)" * bool(others)
        if not suggests:
            return f"{message}."
        near = [] if self.is_numbered else self._by_label.similar(query)
        near += [] if self._names is None else self._by_name.similar(query)
        if near:
            return f"{message}. Did you mean {' or '.join(map(repr, near[:3]))}?"
        if self.is_numbered:
            return f"{message}. This graph has no labels, only the ids 0 to {self._size - 1}."
        if query.isdigit():
            return f"{message}. To give ids instead of labels, pass an integer array."
        return f"{message}."


def _queries(labels: Any) -> pa.Array:
    one = isinstance(labels, str | int | np.integer)
    queries = in_one_piece(to_labels([labels] if one else labels, "the query"))
    if queries.null_count:
        raise ValueError("A label is missing: got None or NaN in its place.")
    return queries


def _as_ids(labels: pa.Array) -> np.ndarray:
    """The number that each label spells, or `MISSING`."""
    digits = pc.match_substring_regex(labels, r"^(0|[1-9][0-9]{0,9})$")
    return to_numpy(pc.if_else(digits, labels, from_strings([str(MISSING)])[0]).cast(pa.int64()))
