"""Texts as the hashes of their first words, which tell whether one text names another."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import is_true, to_numpy

MOST_WORDS = 32
NUM_HASHES = 2**16

_STEM = 5  # The letters of a word that count, so that "anchored" meets "anchorage".
_LONGEST_NAME = 6
_BAG_WIDTH = 256
_MOST_NAMESAKES, _MOST_MENTIONS = 32, 512
_MULTIPLIERS = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F], np.uint32)


class Mentions:
    """Finds the entities that an entity's text names, and those whose texts name it.

    The rarest word of a name stands for the name.
    """

    def __init__(self, words: np.ndarray, name_lengths: np.ndarray, weights: np.ndarray) -> None:
        names = words[:, :_LONGEST_NAME] * (np.arange(_LONGEST_NAME) < name_lengths[:, None])
        self._words = words
        self._keys = np.take_along_axis(names, weights[names].argmax(axis=1)[:, None], axis=1)
        self._by_name, self._by_text = _Postings(self._keys), _Postings(words)

    def around(self, ids: np.ndarray) -> np.ndarray:
        """Some of both kinds for each entity, `(ids, k)`. The entity itself fills spare places."""
        named = self._by_name.rows_with(self._words[ids], _MOST_NAMESAKES)
        naming = self._by_text.rows_with(self._keys[ids], _MOST_MENTIONS)
        found = np.sort(np.hstack([named, naming]), axis=1)
        return np.where(np.diff(found, axis=1, prepend=-1) > 0, found, ids[:, None])


class _Postings:
    """The rows of a table of words in which each word stands."""

    def __init__(self, words: np.ndarray) -> None:
        self._rows = (np.argsort(words, axis=None, kind="stable") // words.shape[1]).astype(
            np.int32
        )
        self._first = np.append(0, np.bincount(words.ravel(), minlength=NUM_HASHES).cumsum())

    def rows_with(self, words: np.ndarray, k: int) -> np.ndarray:
        """Up to `k` rows for each of `words` `(n, m)`, as `(n, m * k)` with -1 for none."""
        places = self._first[words][..., None] + np.arange(k)
        is_filled = (places < self._first[1:][words][..., None]) & (words > 0)[..., None]
        return np.where(is_filled, self._rows.take(places, mode="clip"), -1).reshape(len(words), -1)


def hashed(strings: pa.Array) -> np.ndarray:
    """A number above zero for each string, the same in every process."""
    encoded = strings.dictionary_encode()
    hashes = [zlib.crc32(string.encode()) >> 1 or 1 for string in encoded.dictionary.to_pylist()]
    return np.array(hashes, np.int32)[to_numpy(encoded.indices)]


def words_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The hashes `(texts, MOST_WORDS)`, with 0 for no word, and how many of them are the name.

    The name is what stands before the first comma, semicolon, colon or bracket.
    """
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, 16 * MOST_WORDS))
    rows, words = _split(texts)
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    stems = hashed(pc.replace_substring_regex(words, rf"^(\pL{{{_STEM}}})\pL+$", r"\1"))
    hashes, kept = np.zeros((len(texts), MOST_WORDS), np.uint16), places < MOST_WORDS
    hashes[rows[kept], places[kept]] = stems[kept] % (NUM_HASHES - 1) + 1
    in_name, _ = _split(pc.replace_substring_regex(texts, "(?s)[,;:(].*", ""))
    lengths = np.bincount(in_name, minlength=len(texts))
    return hashes, np.minimum(lengths, _LONGEST_NAME).astype(np.uint8)


def rarities(hashes: np.ndarray) -> np.ndarray:
    """For each hash its inverse document frequency, and 0 for no word."""
    counts = np.bincount(hashes.ravel(), minlength=NUM_HASHES)
    weights = np.log1p(len(hashes) / (counts + 1)).astype(np.float32)
    weights[0] = 0
    return weights


def bag_of_words(hashes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Vectors whose cosine is about the weighted share of words that two texts have in common."""
    rows, places = np.nonzero(hashes)
    words, vectors = hashes[rows, places], np.zeros((len(hashes), _BAG_WIDTH), np.float32)
    for multiplier in _MULTIPLIERS:
        sign, column = np.divmod((words * multiplier) >> 23, _BAG_WIDTH)
        np.add.at(vectors, (rows, column), np.where(sign, weights[words], -weights[words]))
    return vectors


def _split(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each word, after the row of its text."""
    lists = pc.split_pattern_regex(texts, r"[^\pL\pM\pN]+")
    is_word = pc.binary_length(lists.flatten()).cast(pa.bool_())
    rows = to_numpy(pc.list_parent_indices(lists))
    return rows[is_true(is_word)], lists.flatten().filter(is_word)
