"""The array namespace for tensors: `keras.ops`, the backend's seam, and two fused operations."""

import functools
import math
from collections.abc import Callable
from typing import Any

from keras import ops

from kgfit import backend
from kgfit.backend import Tensor
from kgfit.backend.sharding import replicate, shard
from kgfit.scoring.similarities import SumOfGaps

__all__ = ["replicate", "shard", "sum_of_gaps", "top_visible"]

_FOLDS = 8


def __getattr__(name: str) -> Any:
    return getattr(backend, name, None) or getattr(ops, name)


def sum_of_gaps(gaps: SumOfGaps, queries: Tensor, candidates: Tensor) -> Tensor:
    """The distances `(q, n)`. Walking over the channels keeps memory at that, also backwards."""
    channels = queries.shape[1] // gaps.parts
    unrolled = max(size for size in range(1, 21) if channels % size == 0)

    def by_channel(vectors: Tensor) -> Tensor:
        return ops.reshape(ops.transpose(vectors), (gaps.parts, channels, vectors.shape[0]))

    @ops.custom_gradient
    def distances(left: Tensor, right: Tensor) -> tuple[Tensor, Callable]:
        def differences(channel: Tensor) -> list[Tensor]:
            return [
                left[part, channel][:, None] - right[part, channel][None]
                for part in range(gaps.parts)
            ]

        def add(group: Tensor, total: Tensor) -> Tensor:
            for offset in range(unrolled):
                total = total + gaps.gap(differences(group * unrolled + offset))
            return total

        def gradient(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
            weights = args[0] if upstream is None else upstream

            def of_channel(channel: Tensor) -> tuple[Tensor, Tensor]:
                slopes = ops.stack(gaps.slopes(differences(channel))) * weights
                return ops.sum(slopes, axis=2), -ops.sum(slopes, axis=1)

            both = ops.map(of_channel, ops.arange(channels))
            return ops.swapaxes(both[0], 0, 1), ops.swapaxes(both[1], 0, 1)

        start = ops.zeros((left.shape[2], right.shape[2]), left.dtype)
        return ops.fori_loop(0, channels // unrolled, add, start), gradient

    return distances(by_channel(queries), by_channel(candidates))


def top_visible(scores: Tensor, mask: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The columns and the values of each row's `k` highest scores that `mask` leaves."""
    width = scores.shape[1]
    if width < _FOLDS * _FOLDS * k:
        values, columns = ops.top_k(_visible(scores, mask), min(k, width))
        return columns, values
    # `top_k` is slow and a maximum is fast. So fold each row onto itself: its k best scores are
    # in the k best places of the folded row, or in the columns left over.
    size = width // _FOLDS
    folds = [slice(fold * size, (fold + 1) * size) for fold in range(_FOLDS)]
    folded = functools.reduce(ops.maximum, (_visible(scores[:, f], mask[:, f]) for f in folds))
    places = ops.cast(ops.top_k(folded, k)[1], "int32")
    columns = [places + fold.start for fold in folds]
    columns += [ops.full_like(places[:, :1], column) for column in range(_FOLDS * size, width)]
    columns = ops.concatenate(columns, axis=1)
    chosen = (ops.take_along_axis(part, columns, axis=1) for part in (scores, mask))
    values, best = ops.top_k(_visible(*chosen), k)
    return ops.take_along_axis(columns, best, axis=1), values


def _visible(scores: Tensor, mask: Tensor) -> Tensor:
    return ops.where(mask, -math.inf, scores)
