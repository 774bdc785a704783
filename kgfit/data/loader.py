"""Batches of triplets, in NumPy alone."""

import random
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from kgfit import checks
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.tensors import as_array
from kgfit.data.triplets import Triplets, as_numbers


class KGTripletLoader:
    """Iterates over batches `(head_index, rel_type, tail_index)` of int32 arrays.

    Args:
        head_index, rel_type, tail_index: Ids, each `(n,)`.
        batch_size: Triplets a batch.
        shuffle: Whether each pass takes a new order.
        drop_last: Whether to leave out a last, smaller batch.
        seed: Fixes the order of every pass.

    >>> loader = KGTripletLoader([0, 1, 2], [0, 0, 1], [1, 2, 0], batch_size=2)
    >>> [head.tolist() for head, relation, tail in loader]
    [[0, 1], [2]]
    """

    def __init__(
        self,
        head_index: Any,
        rel_type: Any,
        tail_index: Any,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int | None = None,
    ) -> None:
        self.triplets = stack_ids(head_index, rel_type, tail_index)
        self.head_index, self.rel_type, self.tail_index = self.triplets.T
        self.batch_size = checks.whole("batch_size", batch_size)
        self.shuffle = checks.flag("shuffle", shuffle)
        self.drop_last = checks.flag("drop_last", drop_last)
        self.seed = None if seed is None else checks.whole("seed", seed, least=0)
        self._seed = random.getrandbits(31) if self.seed is None else self.seed
        self._passes = 0
        self._order = (-1, np.empty(0, np.int32))

    @classmethod
    def over(cls, triplets: np.ndarray, **options: Any) -> Self:
        """A loader of rows `(n, 3)`. It shares them if they are locked, as a graph's are."""
        if triplets.flags.writeable or triplets.dtype != np.int32 or triplets.min(initial=0) < 0:
            return cls(triplets[:, 0], triplets[:, 1], triplets[:, 2], **options)
        loader = cls([], [], [], **options)
        loader.triplets = triplets
        loader.head_index, loader.rel_type, loader.tail_index = triplets.T
        return loader

    def __len__(self) -> int:
        full, rest = divmod(len(self.triplets), self.batch_size)
        return full + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        turn, self._passes = self._passes, self._passes + 1
        for index in range(len(self)):
            yield tuple(np.ascontiguousarray(self.triplets[self.rows(turn, index)].T))

    def rows(self, turn: int, index: int) -> np.ndarray:
        """The positions of the triplets in batch `index` of the pass numbered `turn`."""
        start = index * self.batch_size
        if not self.shuffle:
            return np.arange(start, min(start + self.batch_size, len(self.triplets)))
        cached_turn, order = self._order
        if cached_turn != turn:
            order = np.arange(len(self.triplets), dtype=np.int32)
            np.random.default_rng([self._seed, turn]).shuffle(order)
            self._order = turn, order
        return order[start : start + self.batch_size]


def stack_ids(head_index: Any, rel_type: Any, tail_index: Any) -> np.ndarray:
    """Three vectors of ids, from any backend, as one `(n, 3)` int32 array."""
    columns = {"head_index": head_index, "rel_type": rel_type, "tail_index": tail_index}
    arrays = [as_array(ids) for ids in columns.values()]
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise ValueError(
            f"`head_index`, `rel_type` and `tail_index` must be vectors of one length, but their "
            f"shapes are {shapes[0]}, {shapes[1]} and {shapes[2]}."
        )
    for name, array in zip(columns, arrays, strict=True):
        if array.size and array.dtype.kind not in "iu":
            raise ValueError(f"`{name}` must hold integer ids, but its type is {array.dtype}.")
        for extreme in (array.min(initial=0), array.max(initial=0)):
            if not 0 <= extreme < 2**31:
                raise ValueError(f"`{name}` holds the id {extreme}, which is out of range.")
    return np.stack(arrays, axis=1, dtype=np.int32, casting="unsafe")


def facts_of(data: Any) -> Any:
    """The facts inside a dataset, a loader or a loader's batch; anything else as it is."""
    if isinstance(data, tuple) and data and all(part is None for part in data[1:]):
        is_facts = isinstance(data[0], Triplets | KGTripletLoader) or _is_dataset(data[0])
        if is_facts or len(getattr(data[0], "shape", ())) == 2:  # Keras's `(x,)` and `(x, None)`.
            data = data[0]
    if _is_dataset(data):
        if not isinstance(getattr(data, "loader", None), KGTripletLoader):
            raise ValueError(
                f"Pass facts or a `kgfit.TripletDataset`, not a {type(data).__name__}."
            )
        return data.facts
    if isinstance(data, KGTripletLoader):
        return data.triplets
    if isinstance(data, KnowledgeGraph):
        raise ValueError("Pass one of the graph's splits, such as `graph.train` or `graph.test`.")
    if isinstance(data, dict) and "triplets" in data:
        raise ValueError("Pass the dataset itself, or facts such as `graph.train[:256]`.")
    if isinstance(data, tuple) and [len(getattr(part, "shape", ())) for part in data] == [1] * 3:
        return list(zip(*data, strict=True)) if as_numbers(data[0]) is None else stack_ids(*data)
    return list(data) if isinstance(data, Iterator) else data


def _is_dataset(data: Any) -> bool:
    """Whether it is a `keras.utils.PyDataset`, told without importing Keras."""
    return hasattr(type(data), "on_epoch_end")
