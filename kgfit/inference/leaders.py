"""The best facts that a search has met so far."""

import numpy as np


class Leaders:
    """Up to `count` rows of three ids. Once there are as many, no other is above the `floor`."""

    def __init__(self, count: int, floor: float = -np.inf) -> None:
        self.count, self.floor = count, floor
        self.facts, self.values = np.empty((0, 3), np.int32), np.empty(0)

    def add(self, facts: np.ndarray, values: np.ndarray) -> None:
        is_higher = values > self.floor
        facts = np.vstack([self.facts, facts[is_higher]], dtype=np.int32)
        values = np.append(self.values, values[is_higher])
        kept = largest(values, self.count)
        self.facts, self.values = facts[kept], values[kept]
        if len(kept) == self.count:
            self.floor = self.values.min()

    def in_order(self) -> tuple[np.ndarray, np.ndarray]:
        """The facts and their values, best first, and by their ids where those are equal."""
        order = np.lexsort((*self.facts.T[::-1], -self.values))
        return self.facts[order], self.values[order]


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]
