"""Finding strings in an Arrow array without making a Python object of each."""

from __future__ import annotations

import bisect
import difflib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import as_seen

MISSING, AMBIGUOUS = -1, -2

_SCANS_BEFORE_SORTING = 8  # A sort costs many scans, so it waits until lookups keep coming.
_STRINGS_PER_SEARCH = 2_000  # One binary search takes as long as a scan of this many strings.
_MOST_COMPARED = 20_000


class Lookup:
    """The positions of strings in an array that may hold repeats and nulls."""

    def __init__(self, strings: pa.Array) -> None:
        self._strings = strings
        self._order: np.ndarray | None = None
        self._searches = 0
        self._as_seen: Lookup | None = None

    def find(self, queries: pa.Array) -> np.ndarray:
        """The position of each query, or `MISSING`, or `AMBIGUOUS` where it has several.

        A query without an exact match finds a string that looks the same; see `as_seen`.
        """
        found = self._exact(queries)
        if (missing := found == MISSING).any():
            if self._as_seen is None:
                strings = as_seen(self._strings)
                self._as_seen = self if strings is self._strings else Lookup(strings)
            # Of several strings that only look like the query, none is meant.
            found[missing] = self._as_seen._exact(as_seen(queries.filter(missing))).clip(MISSING)
        return found

    def _exact(self, queries: pa.Array) -> np.ndarray:
        if len(queries) * _STRINGS_PER_SEARCH > len(self._strings):
            return self._scan(queries)
        self._searches += 1
        if self._searches <= _SCANS_BEFORE_SORTING:
            return self._scan(queries)
        return np.array([self._search(query) for query in queries.to_pylist()], np.int32)

    def similar(self, query: str) -> list[str]:
        """Up to three strings that look like the query, best first."""
        pool, query = self._strings.drop_null(), query.lower()[:200]
        # Comparing is slow: among many strings, try those that share its longest start or end.
        if len(pool) > _MOST_COMPARED:
            lowered, half = pc.utf8_lower(pool), len(query) // 2
            tests = [pc.starts_with(lowered, query[:size]) for size in (len(query) - 2, half, 1)]
            tests.insert(1, pc.ends_with(lowered, query[half:]))
            share = _MOST_COMPARED // len(tests)
            pool = pa.concat_arrays([pool.filter(test)[:share] for test in tests])
        spellings = {string.lower()[:200]: string for string in pool.to_pylist()}
        return [spellings[match] for match in difflib.get_close_matches(query, spellings, 3, 0.7)]

    def _scan(self, queries: pa.Array) -> np.ndarray:
        distinct = queries.dictionary_encode()
        matched = pc.index_in(self._strings, value_set=distinct.dictionary)
        matched = matched.fill_null(MISSING).to_numpy()
        positions = np.flatnonzero(matched != MISSING)
        found = np.full(len(distinct.dictionary), MISSING, np.int32)
        found[matched[positions]] = positions
        found[np.bincount(matched[positions], minlength=len(found)) > 1] = AMBIGUOUS
        return found[distinct.indices.to_numpy()]

    def _search(self, query: str) -> int:
        if self._order is None:  # Arrow sorts by UTF-8 bytes, which is Python's order too.
            known = len(self._strings) - self._strings.null_count
            self._order = pc.array_sort_indices(self._strings).to_numpy()[:known].astype(np.int32)
        start = bisect.bisect_left(self._order, query, key=self._at)
        hits = [int(at) for at in self._order[start : start + 2] if self._at(at) == query]
        if len(hits) == 1:
            return hits[0]
        return AMBIGUOUS if hits else MISSING

    def _at(self, position: int) -> str:
        return self._strings[int(position)].as_py()
