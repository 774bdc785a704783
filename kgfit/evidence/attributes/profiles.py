"""Each entity's attributes as arrays, which is all that answering needs of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgfit.evidence.arrays import stored
from kgfit.evidence.attributes.words import MOST_WORDS, NUM_HASHES, Mentions
from kgfit.storage.members import Arrays

_CODE_BITS = 16
_WAVES = 24
_LEAST_WIDTH = 64


@dataclass(frozen=True, eq=False)
class Profiles:
    """One row an entity, with zeros where it has no value."""

    vectors: np.ndarray  # (entities, width) Its text and ready vectors, as a float16 unit vector.
    words: np.ndarray  # (entities, MOST_WORDS) With no columns in a graph without text.
    name_lengths: np.ndarray  # (entities,) How many of the words are its name.
    rarities: np.ndarray  # (NUM_HASHES,) The weight of each word.
    numbers: np.ndarray  # (entities, columns) Standardised.
    has_number: np.ndarray
    points: np.ndarray  # (entities, 0 to 3) Where it is, around the origin.
    categories: np.ndarray  # (entities, columns) A hash of its first category.

    def __len__(self) -> int:
        return len(self.vectors)

    @cached_property
    def has_point(self) -> np.ndarray:
        return np.asarray(self.points.any(axis=1))

    @cached_property
    def is_described(self) -> np.ndarray:
        """Whether each entity has any attribute."""
        parts = self.vectors, self.has_number, self.points, self.categories
        return np.any([part.any(axis=1) for part in parts], axis=0)

    @cached_property
    def directions(self) -> np.ndarray:
        """The vectors in float32, since NumPy multiplies float16 slowly."""
        return self.vectors.astype(np.float32)

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.words, self.name_lengths, self.rarities)

    def inputs(self, ids: np.ndarray | slice) -> np.ndarray:
        """What the towers read of these entities: `(n, width)`, of about unit length."""
        numbers, is_given = self.numbers[ids], self.has_number[ids]
        shapes = [np.ones_like(numbers), numbers, np.sin(2 * numbers), np.cos(2 * numbers)]
        hashes = self.categories[ids][..., None]
        codes = ((hashes >> np.arange(_CODE_BITS, dtype=np.int32) & 1) - 0.5) * (hashes > 0)
        parts = [
            self.vectors[ids],
            0.2 * np.hstack([shape * is_given for shape in shapes]),
            0.2 * codes.reshape(len(numbers), -1),
        ]
        if self.points.shape[1]:
            angles = self.points[ids] @ _frequencies(self.points.shape[1])
            parts += [0.15 * wave(angles) * self.has_point[ids, None] for wave in (np.sin, np.cos)]
        inputs = np.hstack(parts, dtype=np.float32)
        return np.pad(inputs, [(0, 0), (0, max(_LEAST_WIDTH - inputs.shape[1], 0))])

    @property
    def width(self) -> int:
        return self.inputs(slice(1)).shape[1]

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Profiles:
        vectors = stored(arrays, "vectors", np.float16, (None, None))
        rows = len(vectors), None
        numbers = stored(arrays, "numbers", np.float32, rows)
        return cls(
            vectors,
            stored(arrays, "words", np.uint16, rows)[:, :MOST_WORDS],
            stored(arrays, "name_lengths", np.uint8, rows[:1]),
            stored(arrays, "rarities", np.float32, (NUM_HASHES,)),
            numbers,
            stored(arrays, "has_number", np.bool_, numbers.shape),
            stored(arrays, "points", np.float32, rows),
            stored(arrays, "categories", np.int32, rows),
        )


def _frequencies(dimensions: int) -> np.ndarray:
    """Waves in many directions, from as long as the map to a twentieth of that."""
    turns = np.arange(1, _WAVES + 1) * np.sqrt(np.arange(2, 2 + dimensions))[:, None]
    directions = np.cos(2 * np.pi * 1.618 * turns)
    lengths = np.geomspace(1, 20, _WAVES) / np.linalg.norm(directions, axis=0)
    return (directions * lengths).astype(np.float32)
