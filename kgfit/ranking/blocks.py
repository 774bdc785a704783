"""Cut queries × candidates into blocks of one shape that fit a fixed memory budget."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import keras
import numpy as np

from kgfit import backend
from kgfit.knowledge import FactIndex
from kgfit.ranking.scorers import Scorer, padded_size

# Floats a block. Much larger temporaries are paged in afresh on every call, at twice the time.
BUDGET = 2**21
# Up to here the candidates are one chunk. More are cut into squares, whose product is fastest.
MOST_COLUMNS = 4096
# Blocks of queries whose vectors are kept while the chunks pass.
_GROUP = 32

Tag = TypeVar("Tag")


class Chunk:
    """Some of the candidates: sorted ids, of which the last is repeated to fill the width."""

    def __init__(self, ids: np.ndarray, width: int, barred: np.ndarray | None) -> None:
        self.size, self.first, self.last = len(ids), int(ids[0]), int(ids[-1])
        self.ids = np.pad(ids, (0, width - len(ids)), mode="edge").astype(np.int32)
        self._barred = np.arange(width) >= len(ids)
        self._is_range = self.last - self.first + 1 == self.size
        if barred is not None:
            self._barred |= barred[self.ids]

    def columns(self, ids: np.ndarray) -> np.ndarray:
        """The column of each id, or -1 if it is not in this chunk."""
        if self._is_range:
            return np.where((self.first <= ids) & (ids <= self.last), ids - self.first, -1)
        columns = np.searchsorted(self.ids, ids)
        return np.where(self.ids.take(columns, mode="clip") == ids, columns, -1)

    def hidden(self, known: FactIndex | None, anchors: np.ndarray, relations: np.ndarray) -> Any:
        """Booleans `(queries, width)`: the filling, the barred entities and known answers."""
        hidden = backend.host_buffer((len(anchors), len(self.ids)), bool)
        hidden[:] = self._barred
        if known is not None:
            # The query of a hub comes again and again, each time with thousands of answers.
            is_new = np.append(
                True, (anchors[1:] != anchors[:-1]) | (relations[1:] != relations[:-1])
            )
            new, repeats = np.flatnonzero(is_new), np.flatnonzero(~is_new)
            rows, answers = known.answers(anchors[new], relations[new], self.first, self.last + 1)
            self.hide(hidden, new[rows], answers)
            hidden[repeats] = hidden[new[np.cumsum(is_new)[repeats] - 1]]
        return hidden

    def hide(self, hidden: np.ndarray, rows: np.ndarray, ids: np.ndarray) -> None:
        """Marks entity `ids[i]` in row `rows[i]`, if this chunk has it."""
        columns = self.columns(ids)
        hidden.reshape(-1)[(rows * len(self.ids) + columns)[columns >= 0]] = True


class Block(NamedTuple):
    """Some of the queries, of which the last is repeated to fill the height."""

    #: Their positions, without and with the filling.
    real: np.ndarray
    rows: np.ndarray
    anchors: np.ndarray
    relations: np.ndarray
    #: The scorer's `queries`.
    queries: Any


class Blocks:
    """The blocks for some queries against `candidates`, which are sorted and distinct ids.

    Args:
        barred: `(num_nodes,)`, entities that are scored but hidden from every query.
    """

    def __init__(
        self,
        scorer: Scorer,
        num_queries: int,
        candidates: np.ndarray,
        barred: np.ndarray | None = None,
    ) -> None:
        scores, total = max(BUDGET // scorer.cost, 1), len(candidates)
        is_one_chunk = total <= min(MOST_COLUMNS, scores)
        most_rows = max(scores // total if is_one_chunk else math.isqrt(scores // 2), 1)
        self.height = padded_size(num_queries, min(1 << most_rows.bit_length() - 1, 2048))
        # A chunk is no narrower than a block is high, so one holds all of a block's answers.
        count = 1 if is_one_chunk else max(total // max(scores // 2 // self.height, 1), 1)
        self.width = -(-total // count)
        self._scorer, self._candidates, self._barred = scorer, candidates, barred

    def chunks(self, ids: np.ndarray | None = None) -> Iterator[tuple[Chunk, Any]]:
        """The candidates, or else `ids`, in chunks, each with the scorer's `candidates`."""
        ids = self._candidates if ids is None else ids
        for start in range(0, len(ids), self.width):
            chunk = Chunk(ids[start : start + self.width], self.width, self._barred)
            yield chunk, self._scorer.candidates(chunk.ids)

    def groups(
        self, anchors: np.ndarray, relations: np.ndarray, order: np.ndarray
    ) -> Iterator[list[Block]]:
        """The queries, taken in `order`, as a few blocks at a time."""
        starts = range(0, len(order), self.height)
        for first in range(0, len(starts), _GROUP):
            group = []
            for start in starts[first : first + _GROUP]:
                real = order[start : start + self.height]
                rows = np.pad(real, (0, self.height - len(real)), mode="edge")
                asked = anchors[rows], relations[rows]
                group.append(Block(real, rows, *asked, self._scorer.queries(*asked)))
            yield group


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
