"""The one walk over queries × candidates, in blocks that fit a fixed memory budget."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kgfit.inference.progress import progress_bar
from kgfit.inference.scorers import Scorer

# Floats a block. Temporaries of 32 MB are paged in afresh on every call, at twice the time.
BUDGET = 7_500_000
# The candidates are one chunk up to here, or while a block can be 256 high. Else a block takes a
# quarter of the budget, and so stays in the cache.
_CHUNK_FLOATS = 2**23
MOST_COLUMNS = 4096
# Higher blocks multiply no faster, and waste more on filling up the last.
_MOST_ROWS = 512
# Blocks of queries whose vectors are kept while the chunks pass.
GROUP = 32
# A matrix product rounds the columns past its last whole tile differently, which would hide ties.
_LANES = 16


class Chunk:
    """Some of the candidates: sorted ids, of which the last is repeated to fill the width."""

    def __init__(self, ids: np.ndarray, width: int, barred: np.ndarray | None) -> None:
        self.size, self.first, self.last = len(ids), int(ids[0]), int(ids[-1])
        self.ids = filled(ids, width).astype(np.int32)
        #: `(width,)`: the filling and the barred entities.
        self.barred = np.arange(width) >= len(ids)
        self._is_range = self.last - self.first + 1 == self.size
        if barred is not None:
            self.barred |= barred[self.ids]

    def columns(self, ids: np.ndarray) -> np.ndarray:
        """The column of each id, or -1 if it is not in this chunk."""
        if self._is_range:
            return np.where((self.first <= ids) & (ids <= self.last), ids - self.first, -1)
        columns = np.searchsorted(self.ids, ids).astype(np.int32)
        return np.where(self.ids.take(columns, mode="clip") == ids, columns, -1)

    def mask(self, height: int) -> np.ndarray:
        """Booleans `(height, width)` that mark the filling and the barred entities."""
        # On a 64-byte boundary, a backend on the CPU reads it without a copy.
        memory = np.empty(height * len(self.ids) + 64, bool)
        mask = memory[-memory.ctypes.data % 64 :][: len(memory) - 64].reshape(height, -1)
        mask[:] = self.barred
        return mask

    def mark(self, mask: np.ndarray, rows: np.ndarray, ids: np.ndarray) -> None:
        """Marks entity `ids[i]` in row `rows[i]`, if this chunk has it."""
        columns = self.columns(ids)
        mask.reshape(-1)[(rows * len(self.ids) + columns)[columns >= 0]] = True


class Block(NamedTuple):
    """Some of the queries. Those that are alike share a row of scores."""

    #: `(n,)`: their positions among all queries, and their rows.
    positions: np.ndarray
    rows: np.ndarray
    #: `(height,)`: what each row asks. The last is repeated to fill the height.
    anchors: np.ndarray
    roles: np.ndarray
    #: The scorer's `queries` for the rows.
    queries: Any


class Blocks:
    """The blocks for some queries against `candidates`, which are sorted and distinct ids.

    Args:
        barred: `(num_nodes,)`, entities that are scored but masked for every query.
        room: How many times larger than a CPU's the blocks may be.
    """

    def __init__(
        self,
        scorer: Scorer,
        anchors: np.ndarray,
        roles: np.ndarray,
        candidates: np.ndarray,
        barred: np.ndarray | None = None,
        room: int = 1,
    ) -> None:
        # By role, so that a block has few; a hub's query comes again and again.
        keys = roles.astype(np.int64) << 32 | anchors
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._query_ids = np.unique(keys[self._order], return_inverse=True)

        scores, total = max(room * BUDGET // scorer.cost, 1), len(candidates)
        if scorer.is_compiled:  # Lists of candidates share a few widths.
            total = min(max(1 << (total - 1).bit_length(), 256), scorer.num_nodes)
        is_one_chunk = total <= max(min(MOST_COLUMNS, scores), scores // 256)
        # Two blocks are under way at a time, and near the whole budget each they are paged in too.
        most_rows = max(2 * scores // 3 // total if is_one_chunk else math.isqrt(scores), 1)
        most_rows = min(1 << most_rows.bit_length() - 1, room * _MOST_ROWS)
        self.height = scorer.padded(len(self._keys), most_rows)
        #: The most queries in a block.
        repeats = len(keys) / max(len(self._keys), self.height)
        self.capacity = self.height * next(n for n in (4, 5, 8) if n >= min(4 * repeats, 8)) // 4
        count = 1 if is_one_chunk else -(-total // max(scores // 4 // self.height, 1))
        # For a few queries, the candidates' vectors are far larger than their scores.
        widest = max(room * _CHUNK_FLOATS // scorer.channels, 2 * self.height, MOST_COLUMNS)
        count = max(count, -(-total // widest))
        self.width = -(-total // (count * scorer.devices)) * scorer.devices
        self.scorer, self._candidates, self._barred = scorer, candidates, barred

    def walk(
        self,
        kernel: Callable[..., tuple],
        arguments: Callable[[Block, Chunk], tuple],
        progress: bool = False,
        own_candidates: Callable[[Block], np.ndarray] | None = None,
    ) -> Iterator[tuple[Block, Chunk, list[np.ndarray]]]:
        """For each block and chunk, what `kernel` makes of their scores and of `arguments`.

        Args:
            own_candidates: Gives each block other candidates than those that all share.
        """
        pending = []
        with progress_bar(len(self._order), progress) as advance:
            for block, chunk, vectors in self._pairs(own_candidates):
                pending.append(
                    (block, chunk, kernel(block.queries, vectors, *arguments(block, chunk)))
                )
                # A result is fetched once the next is under way, so host and device overlap.
                if len(pending) > 1:
                    yield self._fetched(*pending.pop(0))
                advance(len(block.positions) * chunk.size / len(self._candidates))
            yield from itertools.starmap(self._fetched, pending)

    def _fetched(self, block: Block, chunk: Chunk, result: tuple) -> tuple[Block, Chunk, list]:
        return block, chunk, [self.scorer.fetch(part) for part in result]

    def _pairs(
        self, own_candidates: Callable[[Block], np.ndarray] | None
    ) -> Iterator[tuple[Block, Chunk, Any]]:
        blocks = self._blocks()
        while group := list(itertools.islice(blocks, 1 if own_candidates else GROUP)):
            ids = own_candidates(group[0]) if own_candidates else self._candidates
            for start in range(0, len(ids), self.width):
                chunk = self._chunk(ids[start : start + self.width])
                vectors = self.scorer.candidates(chunk.ids)
                yield from ((block, chunk, vectors) for block in group)

    def _chunk(self, ids: np.ndarray) -> Chunk:
        scorer, width = self.scorer, len(ids)
        if scorer.is_compiled:
            lanes = _LANES * scorer.devices if scorer.cost <= 4 else 1
            width = -(-self.width // lanes) * lanes
        return Chunk(ids, width, self._barred)

    def _blocks(self) -> Iterator[Block]:
        query_ids, start = self._query_ids, 0
        while start < len(query_ids):
            first = query_ids[start]
            stop = min(start + self.capacity, np.searchsorted(query_ids, first + self.height))
            keys = filled(self._keys[first : query_ids[stop - 1] + 1], self.height)
            asked = (keys & 0xFFFFFFFF).astype(np.int32), (keys >> 32).astype(np.int32)
            rows = (query_ids[start:stop] - first).astype(np.int32)
            yield Block(self._order[start:stop], rows, *asked, self.scorer.queries(*asked))
            start = stop


def filled(values: np.ndarray, size: int) -> np.ndarray:
    """`values`, with the last repeated up to `size`."""
    return values.take(np.arange(size), mode="clip")
