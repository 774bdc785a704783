"""A graph as plain arrays, which every contender gets alike."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Splits of `(n, 3)` int64 ids: head, relation, tail."""

    num_nodes: int
    num_relations: int
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            splits = (saved[name].astype(np.int64) for name in ("train", "valid", "test"))
            return cls(*saved["sizes"].tolist(), *splits)

    def rivals(self, facts: np.ndarray) -> np.ndarray:
        """The known facts that filtering can remove when these are ranked.

        Peers get these and not all, which gives the same ranks and spares them a long set-up.
        """
        known = np.concatenate([self.train, self.valid, self.test])

        def shares(end: int) -> np.ndarray:
            keys = (rows[:, end] * self.num_relations + rows[:, 1] for rows in (known, facts))
            return np.isin(*keys)

        return known[shares(0) | shares(2)]

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """`edge_index` and `edge_type` of both directions of each training fact."""
        head, relation, tail = self.train.T
        types = np.concatenate([relation, relation + self.num_relations])
        return np.hstack([[head, tail], [tail, head]]), types

    def labelled_batch(self) -> tuple[np.ndarray, np.ndarray]:
        """Every training fact and a fresh corrupted copy, `(3, 2n)`, with their labels."""
        random, count = np.random.default_rng(), len(self.train)
        corrupted, sides = self.train.copy(), random.choice([0, 2], count)
        corrupted[np.arange(count), sides] = random.integers(self.num_nodes, size=count)
        return np.hstack([self.train.T, corrupted.T]), np.repeat(np.float32([1, 0]), count)

    def facts_at_once(self, reals: int, budget: int = 2**22) -> int:
        """How many queries keep a tensor of queries × entities × reals within `budget` elements."""
        return max(1, budget // (self.num_nodes * reals))
