"""Operations on vectors `(..., channels)` that formulas share."""

import math

from kgfit.scoring.arrays import Tensor, namespace


def root(squares: Tensor) -> Tensor:
    """A square root whose gradient is finite everywhere."""
    ops = namespace(squares)
    # Floor before the root: its gradient is infinite at zero.
    return ops.sqrt(ops.maximum(squares, 1e-18))


def norm(vectors: Tensor, p: float) -> Tensor:
    """The `p`-norm over the last axis, with a finite gradient at zero."""
    ops = namespace(vectors)
    if p == 1:
        return ops.sum(ops.abs(vectors), axis=-1)
    if p == 2:
        return root(ops.sum(vectors * vectors, axis=-1))
    if p == math.inf:
        return ops.max(ops.abs(vectors), axis=-1)
    return ops.maximum(ops.sum(ops.abs(vectors) ** p, axis=-1), 1e-36) ** (1 / p)


def unit(vectors: Tensor, p: float) -> Tensor:
    """`vectors` scaled to a `p`-norm of one."""
    return vectors / namespace(vectors).maximum(norm(vectors, p), 1e-12)[..., None]


def complex_product(left: Tensor, right: Tensor) -> Tensor:
    """The product of complex vectors, each stored as its real parts, then its imaginary parts."""
    ops = namespace(left, right)
    (a, b), (c, d) = ops.split(left, 2, axis=-1), ops.split(right, 2, axis=-1)
    return ops.concatenate([a * c - b * d, a * d + b * c], axis=-1)


def conjugate(vectors: Tensor) -> Tensor:
    """The conjugate of complex vectors."""
    ops = namespace(vectors)
    real, imaginary = ops.split(vectors, 2, axis=-1)
    return ops.concatenate([real, -imaginary], axis=-1)
