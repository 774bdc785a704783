"""Each fact once, and in one split only."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgfit.data.keys import first_equal, occurs_in, row_keys
from kgfit.data.triplets import Triplets

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph


class Cleaned(NamedTuple):
    splits: dict[str, Triplets]
    duplicates: int
    overlap: dict[str, int]  # Such as {"test in train": 3}.
    first_of_row: np.ndarray  # For each training fact as given, the first that equals it.

    @property
    def fact_of_row(self) -> np.ndarray:
        """For each training fact as given, its position among those that were kept."""
        is_kept = self.first_of_row == np.arange(len(self.first_of_row))
        return (np.cumsum(is_kept) - 1)[self.first_of_row]


def cleaned(graph: KnowledgeGraph) -> Cleaned:
    """Keeps each fact in the first of train, test and valid that has it."""
    kept: dict[str, Triplets] = {}
    duplicates, overlap, firsts = 0, {}, []
    for name in ("train", "test", "valid"):
        facts = getattr(graph, name)
        firsts.append(first_equal(row_keys(*np.asarray(facts).T)))
        keep = firsts[-1] == np.arange(len(facts))
        duplicates += len(facts) - int(keep.sum())
        for earlier, known in kept.items():
            shared = keep & occurs_in(np.asarray(facts), np.asarray(known))
            keep &= ~shared
            if shared.any():
                overlap[f"{name} in {earlier}"] = int(shared.sum())
        kept[name] = facts if keep.all() else facts[keep]
    return Cleaned(kept, duplicates, overlap, firsts[0])
