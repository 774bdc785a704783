"""Cut queries × candidates into blocks of one shape that fit a fixed memory budget."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import keras
import numpy as np

from kgfit import backend
from kgfit.knowledge import FactIndex
from kgfit.ranking.scorers import Scorer, padded_size

# Floats a block. Much larger temporaries are paged in afresh on every call, at twice the time.
BUDGET = 2**21
MOST_COLUMNS = 4096

Tag = TypeVar("Tag")


class Chunk:
    """Some of the candidates: sorted ids, of which the last is repeated to fill the width."""

    def __init__(self, ids: np.ndarray, width: int, barred: np.ndarray | None) -> None:
        self.size, self.first, self.last = len(ids), int(ids[0]), int(ids[-1])
        self.ids = np.pad(ids, (0, width - len(ids)), mode="edge").astype(np.int32)
        self._barred = np.arange(width) >= len(ids)
        if barred is not None:
            self._barred |= barred[self.ids]

    def columns(self, ids: np.ndarray) -> np.ndarray:
        """The column of each id, or -1 if it is not in this chunk."""
        if self.last - self.first + 1 == self.size:
            return np.where((self.first <= ids) & (ids <= self.last), ids - self.first, -1)
        columns = np.searchsorted(self.ids, ids)
        return np.where(self.ids.take(columns, mode="clip") == ids, columns, -1)

    def hidden(self, known: FactIndex | None, anchors: np.ndarray, relations: np.ndarray) -> Any:
        """Booleans `(queries, width)`: the filling, the barred entities and known answers."""
        hidden = backend.host_buffer((len(anchors), len(self.ids)), bool)
        hidden[:] = self._barred
        if known is not None:
            rows, answers = known.answers(anchors, relations, self.first, self.last + 1)
            self.hide(hidden, rows, answers)
        return hidden

    def hide(self, hidden: np.ndarray, rows: np.ndarray, ids: np.ndarray) -> None:
        """Marks entity `ids[i]` in row `rows[i]`, if this chunk has it."""
        columns = self.columns(ids)
        hidden.reshape(-1)[(rows * len(self.ids) + columns)[columns >= 0]] = True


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
        scores = max(BUDGET // scorer.cost, 1)
        most_rows = max(scores // min(len(candidates), MOST_COLUMNS), 1)
        self.height = padded_size(num_queries, min(1 << most_rows.bit_length() - 1, 2048))
        count = -(-len(candidates) // max(scores // self.height, 1))
        self.width = -(-len(candidates) // count)
        self._candidates, self._barred = candidates, barred

    def chunks(self) -> Iterator[Chunk]:
        for start in range(0, len(self._candidates), self.width):
            yield Chunk(self._candidates[start : start + self.width], self.width, self._barred)

    def rows(self, queries: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Blocks of `queries` filled up with repeats, each with the number that are real."""
        for start in range(0, len(queries), self.height):
            block = queries[start : start + self.height]
            yield np.resize(block, self.height), len(block)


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
