"""Sparse and tiled products on JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.experimental import sparse


def not_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def opaque(array: Any) -> Any:
    # XLA folds operations on constants with an interpreter, at seconds for a million elements.
    return jax.lax.optimization_barrier(jax.numpy.asarray(array))


@jax.custom_vjp
@jax.jit
def sparse_product(matrix: Any, transposed: Any, dense: Any) -> Any:
    rows = sparse.BCSR(matrix, shape=(len(matrix[2]) - 1, len(dense)))
    return sparse.bcsr_dot_general(rows, dense, dimension_numbers=(((1,), (0,)), ((), ())))


sparse_product.defvjp(
    lambda matrix, transposed, dense: (
        sparse_product(matrix, transposed, dense),
        (transposed, matrix),
    ),
    lambda swapped, upstream: (None, None, sparse_product(*swapped, upstream)),
)


def map_chunks(function: Callable[..., Any], table: Any, ids: Any, *arrays: Any) -> Any:
    # A chunk's temporaries stay in the cache; the whole input's would be fresh pages each call.
    return _map_chunks(function, table, ids, arrays)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
@partial(jax.jit, static_argnums=0)
def _map_chunks(function: Callable[..., Any], table: Any, ids: Any, arrays: Any) -> Any:
    return jax.lax.map(lambda chunk: function(table[chunk[0]], *chunk[1]), (ids, arrays))


@partial(jax.jit, static_argnums=0)
def _map_chunks_backward(function: Callable[..., Any], inputs: Any, upstream: Any) -> Any:
    """JAX's own gradient of the loop would store every chunk's temporaries."""
    table, ids, arrays = inputs

    def step(total: Any, chunk: Any) -> Any:
        ids, arrays, upstream = chunk
        gradients = jax.vjp(function, table[ids], *arrays)[1](upstream)
        return total.at[ids].add(gradients[0]), gradients[1:]

    of_table, of_arrays = jax.lax.scan(step, jax.numpy.zeros_like(table), (ids, arrays, upstream))
    return of_table, None, of_arrays


_map_chunks.defvjp(
    lambda function, *inputs: (_map_chunks(function, *inputs), inputs), _map_chunks_backward
)
