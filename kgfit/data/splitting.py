"""Choosing which facts to hold out."""

import numbers
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import ReadingError
from kgfit.data.keys import first_equal, pair_keys
from kgfit.data.labels import TEXT, to_cells
from kgfit.data.triplets import Triplets
from kgfit.data.values import SPLIT_WORDS, to_order

# The rows of each split, and notes for the summary.
Split = tuple[dict[str, np.ndarray], dict[str, Any]]


@dataclass(frozen=True)
class OtherColumns:
    """The columns that a source had beside the facts, and the fact of each row."""

    columns: dict[str, Any]
    fact_of_row: np.ndarray  # Among the facts of train, test and valid, in that order.
    split_column: str | None = None  # The one that seems to hold the user's own split.
    first_rows: str = ""

    @property
    def names_the_splits(self) -> bool:
        """Whether `split_column` says train, valid or test in every row."""
        name = self.split_column
        return name in self.columns and split_marks(self.columns[str(name)]) is not None

    def regrouped(self, rows: dict[str, np.ndarray]) -> OtherColumns:
        """The same for the facts as these masks divide them."""
        order = np.concatenate([np.flatnonzero(rows[name]) for name in ("train", "test", "valid")])
        return replace(self, fact_of_row=np.argsort(order)[self.fact_of_row])

    def doubt(self) -> ReadingError:
        """Why a random split is not drawn."""
        name, advice = self.split_column, " To have it followed, write train, valid or test in it."
        ways_out = {"To follow it": {"by": name}} if self.names_the_splits else {}
        return ReadingError(
            f"The column {name!r} seems to hold your own split, which a random one would undo."
            + advice * (not ways_out),
            ways_out | {"To read the facts without it": {"ignore": name}},
            self.first_rows,
        )


def by_pair(pool: Triplets, sizes: dict[str, float], chosen: np.ndarray | None, seed: int) -> Split:
    """Holds out random pairs of entities, each with all its facts."""
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more; got {seed!r}.")
    ids, count = np.asarray(pool), len(pool)
    allowed = _allowed(ids, chosen)
    wanted = _counts(sizes, int(allowed.sum()))
    # Pairs queue at random. One with a fact that may not be held out goes behind all the others.
    place = np.random.default_rng(seed).permutation(count)[first_equal(pair_keys(ids))]
    barred = np.zeros(count + 1, bool)
    barred[place[~allowed]] = True
    place[barred[place]] = count
    # The last pair of each entity and relation stays, which keeps them all in train.
    stays = np.zeros(count + 1, bool)
    stays[count] = True
    for columns in ((0, 2), (1,)):
        # -1 is also the position of `count`, so an id without facts changes nothing.
        last = np.full(int(max(ids[:, column].max() for column in columns)) + 1, -1)
        for column in columns:
            np.maximum.at(last, ids[:, column], place)
        stays[last] = True
    free = ~stays[place]
    if sum(wanted.values()) and not free.any():
        raise ValueError(_why_nothing(pool, allowed, place == count))
    rows = _deal(place, free, wanted)
    stuck = np.setdiff1d(np.unique(ids[allowed, 1]), ids[free, 1])
    notes = {
        "method": f"by pair of entities, seed {seed}",
        "relations": _labels(pool, chosen),
        "cannot_hold_out": pool.graph.relations.take(stuck),
    }
    reason = "the rest keep an entity or relation in train, or share a pair with such a fact"
    return rows, notes | _shortfall(rows, wanted, reason)


def by_column(
    pool: Triplets,
    sizes: dict[str, float],
    chosen: np.ndarray | None,
    others: OtherColumns | None,
    name: str,
) -> Split:
    """Holds out the facts with the largest values of a column, or those that it marks."""
    if others is None or len(pool) != others.fact_of_row.max() + 1:
        raise ValueError(
            f"There is no column {name!r} to split by: only a graph fresh from one file or table "
            "with more than three columns has any."
        )
    names = list(others.columns)
    matches = [other for other in names if other.lower() == str(name).lower()]
    if not matches:
        raise ValueError(f"There is no column {name!r} to split by. Choose from {names}.")
    column = to_cells(others.columns[matches[0]])
    allowed = _allowed(np.asarray(pool), chosen)
    marks = split_marks(column)
    values = to_order(column, name) if marks is None else marks
    earliest = np.full(len(pool), values.max())  # A repeated fact was known from its first date.
    np.minimum.at(earliest, others.fact_of_row, values)
    notes: dict[str, Any] = {
        "method": f"by the column {name!r}",
        "relations": _labels(pool, chosen),
        "column": matches[0],
    }
    if marks is not None:
        notes["drawn"] = []  # The user chose these splits.
        earliest[~allowed] = 0
        splits = enumerate(("train", "valid", "test"))
        return {split: earliest == mark for mark, split in splits}, notes
    wanted = _counts(sizes, int(allowed.sum()))
    distinct, rank = np.unique(earliest, return_inverse=True)
    free = allowed & (rank > 0)
    if not free.any():
        raise ValueError(f"Nothing can be held out: no fact has a later {name!r} than the first.")
    rows = _deal(len(distinct) - 1 - rank, free, wanted)
    return rows, notes | _shortfall(rows, wanted, f"facts with the same {name!r} stay together")


def _labels(pool: Triplets, chosen: np.ndarray | None) -> list[str] | None:
    return None if chosen is None else pool.graph.relations.take(chosen)


def split_marks(column: Any) -> np.ndarray | None:
    """0, 1 and 2 for a column that says train, valid or test in every row."""
    words = pc.utf8_lower(to_cells(column).cast(TEXT))
    found = pc.index_in(words, value_set=pa.array(list(SPLIT_WORDS), words.type))
    if found.null_count:
        return None
    marks = [("train", "valid", "test").index(split) for split in SPLIT_WORDS.values()]
    return np.array(marks)[found.to_numpy()]


def _allowed(ids: np.ndarray, chosen: np.ndarray | None) -> np.ndarray:
    allowed = np.ones(len(ids), bool) if chosen is None else np.isin(ids[:, 1], chosen)
    if not allowed.any():
        raise ValueError("There are no facts to split.")
    return allowed


def _counts(sizes: dict[str, float], total: int) -> dict[str, int]:
    counts = {}
    for name, size in sizes.items():
        number = isinstance(size, numbers.Real) and not isinstance(size, bool)
        if number and isinstance(size, numbers.Integral) and size >= 0:
            counts[name] = int(size)
        elif number and 0 <= size < 1:
            counts[name] = max(round(size * total), int(size > 0))
        else:
            raise ValueError(f"{name} must be a share below 1, or a count; got {size!r}.")
    shares = sum(size / total if size >= 1 else size for size in sizes.values())
    if shares >= 1:
        asked = " and ".join(f"{name}={size}" for name, size in sizes.items())
        raise ValueError(f"{asked} would leave none of the {total:,} facts to train on.")
    return counts


def _deal(place: np.ndarray, free: np.ndarray, wanted: dict[str, int]) -> dict[str, np.ndarray]:
    """Gives each split the next places in the queue, until it has the facts that it wants."""
    reached = np.cumsum(np.bincount(place[free], minlength=1))
    scale = min(1.0, reached[-1] / max(sum(wanted.values()), 1))  # Share out any shortage.
    rows, train, start = {}, np.ones(len(place), bool), 0
    for name, count in wanted.items():
        target = (reached[start - 1] if start else 0) + np.ceil(count * scale)
        stop = min(int(np.searchsorted(reached, target)) + 1, len(reached)) if count else start
        rows[name] = free & (place >= start) & (place < stop)
        train &= ~rows[name]
        start = stop
    return {"train": train, **rows}


def _shortfall(rows: dict[str, np.ndarray], wanted: dict[str, int], reason: str) -> dict[str, str]:
    got = {name: int(rows[name].sum()) for name in wanted}
    if all(got[name] >= wanted[name] for name in wanted):
        return {}
    sizes = " and ".join(f"{got[name]:,} {name} facts of {wanted[name]:,} asked" for name in wanted)
    message = f"Held out {sizes}: {reason}."
    warnings.warn(message, stacklevel=4)
    return {"shortfall": message}


def _why_nothing(pool: Triplets, allowed: np.ndarray, barred: np.ndarray) -> str:
    if not barred[allowed].all():
        return (
            f"Nothing can be held out of these {len(pool):,} facts: each linked pair of entities "
            "is needed to keep an entity or a relation in train. Entities need several neighbours."
        )
    ids = np.asarray(pool)
    pairs = pair_keys(ids)
    mirrors = np.unique(ids[~allowed & np.isin(pairs, pairs[allowed]), 1])
    return (
        "Nothing can be held out: every pair of entities under the chosen relations is also linked "
        f"by one of {pool.graph.relations.take(mirrors[:10])}, which would give it away. Add those "
        "to `relations`."
    )
