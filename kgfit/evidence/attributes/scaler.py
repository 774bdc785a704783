"""From a graph's attributes to profiles, in a way that later entities can follow."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from kgfit.data.attributes.columns import WORDS, Attributes, Column
from kgfit.data.labels import from_integers, is_true
from kgfit.evidence.arrays import stored
from kgfit.evidence.attributes import words
from kgfit.evidence.attributes.pairs import Source
from kgfit.evidence.attributes.profiles import Profiles
from kgfit.evidence.threads import slices
from kgfit.storage.members import Arrays

MOST_NUMBERS, MOST_CATEGORIES, MOST_WIDTH = 24, 8, 256

_SAMPLE = 20_000
_GLOBE = r"lat(itude)?|breite(ngrad)?", r"lo?ng?|longitude|länge(ngrad)?"
_PLANE = r"x|easting", r"y|northing"

Progress = Callable[[str, int, int], None]


class Scale(NamedTuple):
    """How a column of numbers is standardised: after a logarithm, if it has a `floor`."""

    name: str
    floor: float | None
    center: float
    spread: float

    @classmethod
    def of(cls, column: Column) -> Scale:
        values = column.numbers()[:: 1 + len(column.ids) // _SAMPLE]
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
        is_skewed = values.min() >= 0 and high - middle > 2 * (middle - low) and middle > 0
        floor = float(values[values > 0].min()) / 2 if is_skewed else None
        values = values if floor is None else np.log(np.maximum(values, floor))
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
        return cls(column.name, floor, middle, (high - low) / 3.3 or np.ptp(values) or 1.0)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = values if self.floor is None else np.log(np.maximum(values, self.floor))
        return np.clip((values - self.center) / self.spread, -6, 6)


@dataclass(frozen=True, eq=False)
class Scaler:
    """Which columns are used, and how each is scaled. It takes those that tell the most."""

    numbers: Sequence[Scale]
    coordinates: Sequence[Scale]  # Two or three, or none.
    is_globe: bool  # Whether they are latitude and longitude.
    categories: Sequence[str]
    vectors: Sequence[str]
    encoder: str | None  # None without text.
    #: The principal components of the vectors, below a row with their mean.
    components: np.ndarray

    @classmethod
    def fit(
        cls, attributes: Attributes, facts: np.ndarray, num_nodes: int, progress: Progress
    ) -> tuple[Scaler, Profiles]:
        """The scaler of these attributes, and the profiles that it gives."""

        def fullest(*kinds: str) -> list[Column]:
            return sorted(attributes.of_kind(*kinds), key=lambda column: -column.num_entities)

        numbers = fullest("number", "date")
        globe = _named(numbers, _GLOBE)
        is_globe = bool(globe) and np.quantile(abs(globe[0].numbers()), 0.99) <= 90
        axes = globe or _named(numbers, _PLANE) or _near_when_linked(numbers, facts, num_nodes)
        spread = max((float(column.numbers().std()) for column in axes), default=0) or 1.0
        scaler = cls(
            [Scale.of(column) for column in numbers[:MOST_NUMBERS]],
            [Scale(it.name, None, it.numbers().mean() + 1e-3 * spread, 2 * spread) for it in axes],
            bool(is_globe),
            [column.name for column in fullest("category")[:MOST_CATEGORIES]],
            [column.name for column in attributes.of_kind("vector")],
            (attributes.encoder or WORDS) if attributes.of_kind("text") else None,
            np.zeros((1, 0), np.float32),
        )
        profiles = scaler._without_vectors(attributes, num_nodes, None)
        raw = scaler._raw_vectors(attributes, profiles, np.arange(num_nodes), progress)
        scaler = replace(scaler, components=_components(raw))
        return scaler, replace(profiles, vectors=scaler._projected(raw))

    def updated(self, old: Profiles, before: Attributes, now: Attributes, size: int) -> Profiles:
        """The profiles of `size` entities. Only the text that has changed is encoded."""
        if self.encoder and (now.encoder or WORDS) != self.encoder:
            raise ValueError(
                f"The model's text was encoded by {self.encoder!r}, so new text must be too, not "
                f"by {now.encoder!r}. To change the encoder, train again."
            )
        profiles = self._without_vectors(now, size, old.rarities)
        is_changed = is_true(pc.not_equal(before.texts(size), now.texts(size)))
        for name in self.vectors:
            was, has = (_by_entity(it[name], size)[0] for it in (before, now))
            if was.shape != has.shape:
                raise ValueError(
                    f"The model's vectors of {name!r} hold {was.shape[1]} numbers, but the new "
                    f"ones hold {has.shape[1]}. To change their width, train again."
                )
            is_changed |= (was != has).any(axis=1)
        vectors = np.pad(old.vectors, [(0, size - len(old)), (0, 0)])
        if vectors.shape[1] and len(ids := np.flatnonzero(is_changed)):
            vectors[ids] = self._projected(self._raw_vectors(now, profiles, ids, lambda *_: None))
        return replace(profiles, vectors=vectors)

    def columns_of(self, source: Source, attributes: Attributes) -> list[str]:
        """The names of the columns behind some features. The towers read all, and so name none."""
        if source.kind == "number":
            return [self.numbers[source.column].name]
        if source.kind == "category":
            return [self.categories[source.column]]
        if source.kind == "points":
            return [scale.name for scale in self.coordinates]
        if source.kind == "vectors":
            return [column.name for column in attributes.of_kind("text", "vector")]
        return []

    def _without_vectors(
        self, attributes: Attributes, size: int, rarities: np.ndarray | None
    ) -> Profiles:
        hashes, name_lengths = np.zeros((size, 0), np.uint16), np.zeros(size, np.uint8)
        if self.encoder:
            hashes, name_lengths = words.words_of(attributes.texts(size))
        numbers = np.zeros((size, len(self.numbers)), np.float32)
        has_number = np.zeros(numbers.shape, bool)
        for at, scale in enumerate(self.numbers):
            column = attributes[scale.name]
            numbers[column.ids, at], has_number[column.ids, at] = scale(column.numbers()), True
        categories = np.zeros((size, len(self.categories)), np.int32)
        for at, column in enumerate(attributes[name] for name in self.categories):
            spelled = pc.utf8_lower(pc.utf8_normalize(column.values, "NFKC"))
            categories[column.ids[::-1], at] = words.hashed(pc.utf8_rtrim(spelled, "."))[::-1]
        return Profiles(
            np.zeros((size, 0), np.float16),
            hashes,
            name_lengths,
            words.rarities(hashes) if rarities is None else rarities,
            numbers,
            has_number,
            self._points(attributes, size),
            categories,
        )

    def _points(self, attributes: Attributes, size: int) -> np.ndarray:
        if not self.coordinates:
            return np.zeros((size, 0), np.float32)
        found = [_by_entity(attributes[scale.name], size) for scale in self.coordinates]
        values, is_given = (np.array(part) for part in zip(*found, strict=True))
        if self.is_globe:
            north, east = np.radians(values)
            axes = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        else:
            axes = [scale(axis) for scale, axis in zip(self.coordinates, values, strict=True)]
        return np.ascontiguousarray(np.transpose(np.array(axes) * is_given.all(axis=0)), np.float32)

    def _raw_vectors(
        self, attributes: Attributes, profiles: Profiles, ids: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """The text's vector and the ready ones, each of unit length, side by side."""
        parts = [_by_entity(attributes[name], len(profiles))[0][ids] for name in self.vectors]
        if self.encoder == WORDS:
            parts.append(words.bag_of_words(profiles.words[ids], profiles.rarities))
        elif self.encoder:
            texts = attributes.texts(len(profiles)).take(from_integers(ids))
            parts.append(attributes.sentence_vectors(texts, partial(progress, "Encoding text")))
        return np.hstack([np.zeros((len(ids), 0), np.float16), *map(_unit, parts)])

    def _projected(self, raw: np.ndarray) -> np.ndarray:
        vectors = np.zeros((len(raw), self.components.shape[1]), np.float16)
        for rows in slices(len(raw), _SAMPLE):
            found = raw[rows].astype(np.float32) @ self.components[1:] - self.components[0]
            vectors[rows] = _unit(found * raw[rows].any(axis=1, keepdims=True))
        return vectors

    def arrays(self) -> dict[str, np.ndarray]:
        settings = json.dumps({k: v for k, v in vars(self).items() if k != "components"})
        return {"components": self.components, "settings": np.frombuffer(settings.encode(), "u1")}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Scaler:
        settings = json.loads(stored(arrays, "settings", np.uint8, (None,)).tobytes())
        for name in ("numbers", "coordinates"):
            settings[name] = [Scale(*scale) for scale in settings[name]]
        return cls(**settings, components=stored(arrays, "components", np.float32, (None, None)))


def _components(raw: np.ndarray) -> np.ndarray:
    given = np.flatnonzero(raw.any(axis=1))
    sample = raw[given[:: 1 + len(given) // _SAMPLE]].astype(np.float32)
    mean = sample.sum(axis=0) / max(len(sample), 1)
    sample -= mean
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :MOST_WIDTH]
    return np.vstack([mean @ axes, axes])


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("nc,nc->n", vectors, vectors, dtype=np.float32))
    return (vectors / np.maximum(lengths, 1e-12)[:, None]).astype(np.float16)


def _by_entity(column: Column, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each entity's number or vector, or zeros; and whether it has one."""
    given = column.numbers()
    values, is_given = np.zeros((size, *given.shape[1:]), given.dtype), np.zeros(size, bool)
    values[column.ids], is_given[column.ids] = given, True
    return values, is_given


def _named(columns: list[Column], patterns: tuple[str, str]) -> list[Column]:
    """The first column whose name has a word of each pattern, if both have one."""

    def find(pattern: str) -> Column | None:
        word = re.compile(rf"(?i)(?<![^\W_])({pattern})(?![^\W_])")
        return next((column for column in columns if word.search(column.name)), None)

    found = [column for column in map(find, patterns) if column is not None]
    return found if len(set(found)) == 2 else []


def _near_when_linked(columns: list[Column], facts: np.ndarray, size: int) -> list[Column]:
    """Coordinates under other names: two or three columns in which linked entities are close."""
    ends, near = facts[:: 1 + len(facts) // _SAMPLE, ::2], []
    for column in columns[:MOST_NUMBERS]:
        values, is_given = _by_entity(column, size)
        heads, tails = values[ends[is_given[ends].all(axis=1)]].T
        if len(heads) >= 50 and len(np.unique(heads)) >= 20:
            shuffled = np.random.default_rng(0).permutation(tails)
            if np.median(abs(heads - tails)) < np.median(abs(heads - shuffled)) / 2:
                near.append(column)
    return near if len(near) in (2, 3) else []
