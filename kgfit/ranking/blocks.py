"""Cut queries × candidates into blocks of one shape that fit a fixed memory budget."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import keras
import numpy as np

from kgfit import backend
from kgfit.data.knowledge import FactIndex
from kgfit.ranking.scorers import Scorer, padded_size

# Floats a block. Temporaries of 32 MB are paged in afresh on every call, at twice the time.
BUDGET = 7_500_000
# The candidates are one chunk up to here, or while a block can be 256 high. Else a block takes a
# quarter of the budget, and so stays in the cache.
_CHUNK_FLOATS = 2**23
MOST_COLUMNS = 4096
# Higher blocks multiply no faster, and waste more on filling up the last.
_MOST_ROWS = 512
# Blocks of queries whose vectors are kept while the chunks pass.
_GROUP = 32
# A matrix product rounds the columns past its last whole tile differently, which would hide ties.
_LANES = 16

Tag = TypeVar("Tag")


class Chunk:
    """Some of the candidates: sorted ids, of which the last is repeated to fill the width."""

    def __init__(self, ids: np.ndarray, width: int, barred: np.ndarray | None) -> None:
        self.size, self.first, self.last = len(ids), int(ids[0]), int(ids[-1])
        self.ids = filled(ids, width).astype(np.int32)
        self._barred = np.arange(width) >= len(ids)
        self._is_range = self.last - self.first + 1 == self.size
        if barred is not None:
            self._barred |= barred[self.ids]

    def columns(self, ids: np.ndarray) -> np.ndarray:
        """The column of each id, or -1 if it is not in this chunk."""
        if self._is_range:
            return np.where((self.first <= ids) & (ids <= self.last), ids - self.first, -1)
        columns = np.searchsorted(self.ids, ids).astype(np.int32)
        return np.where(self.ids.take(columns, mode="clip") == ids, columns, -1)

    def hidden(self, known: FactIndex | None, anchors: np.ndarray, relations: np.ndarray) -> Any:
        """Booleans `(queries, width)`: the filling, the barred entities and known answers."""
        hidden = backend.host_buffer((len(anchors), len(self.ids)), bool)
        hidden[:] = self._barred
        if known is not None:
            self.hide(hidden, *known.answers(anchors, relations, self.first, self.last + 1))
        return hidden

    def hide(self, hidden: np.ndarray, rows: np.ndarray, ids: np.ndarray) -> None:
        """Marks entity `ids[i]` in row `rows[i]`, if this chunk has it."""
        columns = self.columns(ids)
        hidden.reshape(-1)[(rows * len(self.ids) + columns)[columns >= 0]] = True


class Block(NamedTuple):
    """Some of the queries. Those that are alike share a row of scores."""

    #: `(n,)`: their positions among all queries, and their rows.
    positions: np.ndarray
    rows: np.ndarray
    #: `(height,)`: what each row asks. The last is repeated to fill the height.
    anchors: np.ndarray
    relations: np.ndarray
    #: The scorer's `queries` for the rows.
    queries: Any


class Blocks:
    """The blocks for some queries against `candidates`, which are sorted and distinct ids.

    Args:
        barred: `(num_nodes,)`, entities that are scored but hidden from every query.
    """

    def __init__(
        self,
        scorer: Scorer,
        anchors: np.ndarray,
        relations: np.ndarray,
        candidates: np.ndarray,
        barred: np.ndarray | None = None,
    ) -> None:
        # By relation, so that a block has few; a hub's query comes again and again.
        keys = relations.astype(np.int64) << 32 | anchors
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._numbers = np.unique(keys[self._order], return_inverse=True)

        scores, total = max(BUDGET // scorer.cost, 1), len(candidates)
        is_one_chunk = total <= max(min(MOST_COLUMNS, scores), scores // 256)
        most_rows = max(scores // total if is_one_chunk else math.isqrt(scores), 1)
        self.height = padded_size(len(self._keys), min(1 << most_rows.bit_length() - 1, _MOST_ROWS))
        #: The most queries in a block.
        repeats = len(keys) / max(len(self._keys), self.height)
        self.capacity = self.height * next(n for n in (4, 5, 8) if n >= min(4 * repeats, 8)) // 4
        count = 1 if is_one_chunk else -(-total // max(scores // 4 // self.height, 1))
        # For a few queries, the candidates' vectors are far larger than their scores.
        widest = max(_CHUNK_FLOATS // scorer.channels, 2 * self.height, MOST_COLUMNS)
        count = max(count, -(-total // widest))
        self.width = -(-total // (count * scorer.devices)) * scorer.devices
        self.scorer, self._candidates, self._barred = scorer, candidates, barred

    def chunks(self, ids: np.ndarray | None = None) -> Iterator[tuple[Chunk, Any]]:
        """The candidates, or else `ids`, in chunks, each with the scorer's `candidates`."""
        ids = self._candidates if ids is None else ids
        lanes = _LANES * self.scorer.devices if self.scorer.cost <= 4 else 1
        padded = -(-self.width // lanes) * lanes
        for start in range(0, len(ids), self.width):
            chunk = Chunk(ids[start : start + self.width], padded, self._barred)
            yield chunk, self.scorer.candidates(chunk.ids)

    def groups(self) -> Iterator[list[Block]]:
        """The queries, as a few blocks at a time."""
        blocks = self._blocks()
        while group := list(itertools.islice(blocks, _GROUP)):
            yield group

    def _blocks(self) -> Iterator[Block]:
        numbers, start = self._numbers, 0
        while start < len(numbers):
            first = numbers[start]
            stop = min(start + self.capacity, np.searchsorted(numbers, first + self.height))
            keys = filled(self._keys[first : numbers[stop - 1] + 1], self.height)
            asked = (keys & 0xFFFFFFFF).astype(np.int32), (keys >> 32).astype(np.int32)
            rows = (numbers[start:stop] - first).astype(np.int32)
            yield Block(self._order[start:stop], rows, *asked, self.scorer.queries(*asked))
            start = stop


def filled(values: np.ndarray, size: int) -> np.ndarray:
    """`values`, with the last repeated up to `size`."""
    return values.take(np.arange(size), mode="clip")


def overlapped(calls: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
    """Fetches each call's result only once the next is under way, so host and device overlap."""
    pending = []
    for call in calls:
        pending.append(call)
        if len(pending) > 1:
            yield _fetched(*pending.pop(0))
    for call in pending:
        yield _fetched(*call)


def _fetched(tag: Tag, result: Any) -> tuple[Tag, Any]:
    return tag, keras.tree.map_structure(backend.to_numpy, result)
