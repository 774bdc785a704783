"""Sparse and tiled products on JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.experimental import sparse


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


@partial(jax.custom_vjp, nondiff_argnums=(0,))
@partial(jax.jit, static_argnums=0)
def map_tiles(function: Callable[[Any, Any], Any], tiles: Any, table: Any, ids: Any) -> Any:
    # A chunk's temporaries stay in the cache; the whole graph's would be fresh pages each call.
    return jax.lax.map(lambda chunk: function(chunk[0], table[chunk[1]]), (tiles, ids))


@partial(jax.jit, static_argnums=0)
def _map_tiles_backward(function: Callable[[Any, Any], Any], inputs: Any, upstream: Any) -> Any:
    tiles, table, ids = inputs

    def step(total: Any, chunk: Any) -> Any:
        tiles, ids, upstream = chunk
        of_tiles, of_rows = jax.vjp(function, tiles, table[ids])[1](upstream)
        return total.at[ids].add(of_rows), of_tiles

    # JAX's own gradient of the loop would store every chunk's slices and rows.
    of_table, of_tiles = jax.lax.scan(step, jax.numpy.zeros_like(table), (tiles, ids, upstream))
    return of_tiles, of_table, None


map_tiles.defvjp(
    lambda function, *inputs: (map_tiles(function, *inputs), inputs), _map_tiles_backward
)
