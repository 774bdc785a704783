"""Finding strings in an Arrow array without making a Python object of each."""

import bisect
import difflib
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import as_seen, from_integers, from_strings, to_numpy

MISSING, AMBIGUOUS = -1, -2

_SCANS_BEFORE_SORTING = 8  # A sort costs many scans, so it waits until lookups keep coming.
_STRINGS_PER_SEARCH = 2_000  # One binary search takes as long as a scan of this many strings.
_MOST_COMPARED = 20_000
_MOST_PARTS = 4


def where(strings: pa.Array, mask: np.ndarray) -> pa.Array:
    """The strings that a NumPy mask selects."""
    return strings.take(from_integers(np.flatnonzero(mask)))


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
            found[missing] = self._as_seen._exact(as_seen(where(queries, missing))).clip(MISSING)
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
        matched = to_numpy(matched.fill_null(from_integers(MISSING).cast(matched.type)[0]))
        positions = np.flatnonzero(matched != MISSING)
        found = np.full(len(distinct.dictionary), MISSING, np.int32)
        found[matched[positions]] = positions
        found[np.bincount(matched[positions], minlength=len(found)) > 1] = AMBIGUOUS
        return found[to_numpy(distinct.indices)]

    def _search(self, query: str) -> int:
        if self._order is None:  # Arrow sorts by UTF-8 bytes, which is Python's order too.
            known = len(self._strings) - self._strings.null_count
            self._order = to_numpy(pc.array_sort_indices(self._strings))[:known].astype(np.int32)
        start = bisect.bisect_left(self._order, query, key=self._at)
        hits = [int(at) for at in self._order[start : start + 2] if self._at(at) == query]
        if len(hits) == 1:
            return hits[0]
        return AMBIGUOUS if hits else MISSING

    def _at(self, position: int) -> str:
        return self._strings[int(position)].as_py()


class IriEndings:
    """The positions of IRIs by their last parts, such as `W_0001` or `terms/W_0001`."""

    def __init__(self, strings: pa.Array) -> None:
        self._strings = strings
        self._by_parts: dict[int, Lookup] = {}

    def find(self, queries: pa.Array) -> np.ndarray:
        """The position of the IRI that each query ends, or `MISSING`, or `AMBIGUOUS`."""
        found = np.full(len(queries), MISSING, np.int32)
        if self._has_iris:
            parts = to_numpy(pc.count_substring_regex(queries, "[/#]")) + 1
            for count in np.unique(parts[parts <= _MOST_PARTS]).tolist():
                if count not in self._by_parts:
                    self._by_parts[count] = Lookup(self._endings(count))
                found[parts == count] = self._by_parts[count].find(where(queries, parts == count))
        return found

    def owners(self, query: str) -> np.ndarray:
        """The positions of all the IRIs that the query ends."""
        return positions_of(self._endings(query.count("/") + query.count("#") + 1), query)

    @functools.cached_property
    def _has_iris(self) -> bool:
        return bool(pc.any(pc.match_substring(self._strings, "://")).as_py())

    def _endings(self, parts: int) -> pa.Array:
        pattern = rf"://.*[/#](?P<ending>(?:[^/#]*[/#]){{{parts - 1}}}[^/#]+)$"
        return pc.extract_regex(self._strings, pattern).flatten()[0]


def positions_of(strings: pa.Array, *wanted: str) -> np.ndarray:
    """The positions, as int32, at which the array holds one of these strings."""
    is_wanted = pc.is_in(strings, value_set=from_strings(wanted))
    return to_numpy(pc.indices_nonzero(is_wanted)).astype(np.int32)
