"""The rank of each query's answer among a few negatives of its own, as OGB evaluates."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kgfit import checks
from kgfit.checks import NonFiniteError
from kgfit.data.keys import among
from kgfit.data.knowledge import FactIndex
from kgfit.data.tensors import as_array
from kgfit.inference.progress import progress_bar
from kgfit.inference.scorers import Scorer

#: How many to draw for each query, or for each side the ids `(facts, k)`.
type Negatives = int | tuple[np.ndarray, ...]

MOST_NEGATIVES = 2**16
_BLOCK = 2**18  # Negatives that are drawn and scored at a time.


def checked_negatives(
    given: Any, sides: tuple[str, ...], num_facts: int, ids_of: Callable[[Any], np.ndarray]
) -> Negatives:
    """A user's `negatives`: a count, an array for one side, or an array for each side by name."""
    if not isinstance(given, Mapping):
        if not (isinstance(given, list | tuple) or np.ndim(given)):
            return checks.whole("negatives", given, most=MOST_NEGATIVES)
        given = dict.fromkeys(sides if len(sides) == 1 else (), given)
    if not {*sides} <= {*given} <= {"head", "tail"}:
        raise ValueError(
            "`negatives` needs an array for each side that is ranked. Give "
            '{"head": ..., "tail": ...}, or name the one `side`.'
        )
    arrays = [as_array(given[side]) for side in sides]
    for array in arrays:
        if array.ndim != 2 or len(array) != num_facts or not 0 < array.shape[1] <= MOST_NEGATIVES:
            raise ValueError(
                f"`negatives` must have the shape ({num_facts}, k), a row for each fact, with k "
                f"from 1 to {MOST_NEGATIVES:,}, but it has {array.shape}."
            )
    return tuple(ids_of(array.ravel()).reshape(array.shape) for array in arrays)


def rank_among_negatives(
    scorer: Scorer,
    queries: np.ndarray,
    negatives: int | np.ndarray,
    known: FactIndex | None = None,
    progress: bool = False,
) -> np.ndarray:
    """Ranks from 1, with ties at their mean rank.

    Args:
        queries: `(n, 3)`: anchor, role and answer.
        negatives: Ids `(n, k)`, or how many to draw. The draw does not depend on the scorer.
        known: Facts, the queries' among them, whose answers are neither drawn nor counted.
    """
    count = negatives if isinstance(negatives, int) else negatives.shape[1]
    ranks, random = np.empty(len(queries)), np.random.default_rng(0)
    with progress_bar(len(queries), progress) as advance:
        for start in range(0, len(queries), step := _BLOCK // count):
            rows = slice(start, start + step)
            anchors, roles, answers = queries[rows].T
            true = (np.arange(len(answers)), answers)
            true = true if known is None else known.answers(anchors, roles)
            if isinstance(negatives, int):
                ids, is_rival = _drawn(random, true, (len(answers), count), scorer.num_nodes)
            else:
                ids = negatives[rows]
                is_rival = ~_are_true(ids, true, scorer.num_nodes)
            # The answer goes through the same product as its rivals, or rounding would hide ties.
            scores = scorer.lists(anchors, roles, np.column_stack([answers, ids]))
            if not np.isfinite(scores).all():
                raise NonFiniteError("Some scores are NaN or infinite, so they cannot be ranked.")
            own, others = scores[:, :1], scores[:, 1:]
            ranks[rows] = 1 + ((others > own) + (others == own) / 2).sum(axis=1, where=is_rival)
            advance(len(answers))
    return ranks


def _drawn(
    random: np.random.Generator, true: tuple[np.ndarray, ...], shape: tuple[int, int], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Uniform draws from the entities that are no true answer, and which queries have any.

    Args:
        true: Pairs (a query's position, a true answer), sorted.
    """
    owners, answers = true
    rows, counts = np.arange(shape[0])[:, None], np.bincount(owners, minlength=shape[0])
    firsts, free = np.cumsum(counts) - counts, size - counts[:, None]
    places = random.integers(np.maximum(free, 1), size=shape)
    # The free entity at a place lies past each true answer with at most that many free below it.
    free_below = answers - (np.arange(len(answers)) - firsts[owners])
    passed = np.searchsorted(owners * size + free_below, rows * size + places, side="right")
    return np.minimum(places + passed - firsts[:, None], size - 1).astype(np.int32), free > 0


def _are_true(ids: np.ndarray, true: tuple[np.ndarray, ...], size: int) -> np.ndarray:
    keys, wanted = true[0] * size + true[1], np.arange(len(ids))[:, None] * size + ids
    return among(wanted, keys)
