"""Facts as ids, tied to the graph that gives the ids their meaning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kgfit import display
from kgfit.data.tensors import as_array

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph


class Triplets:
    """Immutable facts of one graph; `np.asarray` gives `(n, 3)` int32 as head, relation, tail.

    A slice, a mask or an array of positions selects `Triplets`; one position gives a row of ids.

    Args:
        graph: The graph whose ids these are.
        ids: Integers of shape `(n, 3)`. They are checked, and copied unless read-only.
        weights: Optional, of shape `(n,)`: finite and not negative.
    """

    def __init__(self, graph: KnowledgeGraph, ids: Any, weights: Any = None) -> None:
        ids = as_array(ids)
        if ids.shape == (0,):
            ids = ids.reshape(0, 3)
        if ids.ndim != 2 or ids.shape[1] != 3:
            hint = " Transpose them." if ids.ndim == 2 and len(ids) == 3 else ""
            raise ValueError(
                f"Triplets have the shape (n, 3): head, relation, tail. Got {ids.shape}.{hint}"
            )
        graph.entities.checked(ids[:, 0])
        graph.relations.checked(ids[:, 1])
        graph.entities.checked(ids[:, 2])
        self._graph = graph
        self._ids = _private(ids, np.int32)
        self._weights = None if weights is None else checked_weights(weights, len(ids))

    @property
    def graph(self) -> KnowledgeGraph:
        return self._graph

    @property
    def weights(self) -> np.ndarray | None:
        """A float32 weight for each fact, or None."""
        return None if self._weights is None else read_only(self._weights.view())

    def labels(self) -> list[tuple[str, str, str]]:
        """The facts as rows of strings."""
        head, relation, tail = self._ids.T
        entities, relations = self.graph.entities, self.graph.relations
        columns = entities.take(head), relations.take(relation), entities.take(tail)
        return list(zip(*columns, strict=True))

    def to_arrow(self) -> pa.Table:
        """The labels as the columns `head`, `relation` and `tail`, and any weights as `weight`."""
        (head, relation, tail), entities = self._ids.T, self.graph.entities
        columns = {
            "head": entities.labels_of(head),
            "relation": self.graph.relations.labels_of(relation),
            "tail": entities.labels_of(tail),
        }
        return pa.table(columns if self._weights is None else columns | {"weight": self._weights})

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame."""
        return self.to_arrow().to_pandas()

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, fact: Any) -> bool:
        """Whether a row of labels or names, or an array of three ids, is among the facts."""
        is_ids = isinstance(fact, np.ndarray)
        graph = self.graph
        known = graph.entities, graph.relations, graph.entities
        if not (is_ids or all(str(part) in own for part, own in zip(fact, known, strict=False))):
            return False
        row = np.asarray(graph.encode(fact[None] if is_ids else [fact]))
        return bool((self._ids == row).all(axis=1).any())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(read_only(self._ids.view()), dtype=dtype, copy=copy)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer | tuple):
            return np.asarray(self)[rows]
        weights = None if self._weights is None else self._weights[rows]
        return Triplets(self.graph, read_only(self._ids[rows]), weights)

    def __repr__(self) -> str:
        return f"Triplets({len(self):,} {'facts' if self._weights is None else 'weighted facts'})"

    _repr_html_ = display.triplets


def as_numbers(facts: Any) -> np.ndarray | None:
    """The facts as an array, if they are an array or a tensor of numbers and so hold no labels."""
    if isinstance(facts, Triplets) or hasattr(facts, "columns") or not hasattr(facts, "__array__"):
        return None
    array = as_array(facts)
    return array if array.dtype.kind in "iufbc" else None


def read_only(array: np.ndarray) -> np.ndarray:
    """The same array, locked, so that `Triplets` can keep it without a copy."""
    array.flags.writeable = False
    return array


def joined(graph: KnowledgeGraph, parts: list[Triplets]) -> Triplets:
    """The facts of all the parts. Beside weighted facts, the others weigh 1."""
    ids = read_only(np.concatenate([np.asarray(part) for part in parts]))
    if all(part.weights is None for part in parts):
        return Triplets(graph, ids)
    weights = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
    return Triplets(graph, ids, np.concatenate(weights))


def _private(array: np.ndarray, dtype: type) -> np.ndarray:
    copy = True if array.flags.writeable else None
    return read_only(np.array(array, dtype=dtype, order="C", copy=copy))


def checked_weights(weights: Any, count: int) -> np.ndarray:
    """One float32 for each of `count` facts."""
    weights = as_array(weights)
    if weights.shape != (count,) or weights.dtype.kind not in "fiub":
        raise ValueError(
            f"Weights are one number a fact, of shape ({count},). "
            f"Got {weights.dtype} of shape {weights.shape}."
        )
    if (bad := ~((weights >= 0) & (weights <= np.finfo(np.float32).max))).any():
        row = int(np.argmax(bad))
        raise ValueError(f"Weights are finite and not negative; fact {row + 1} has {weights[row]}.")
    return _private(weights, np.float32)
