"""Native sparse and tiled products, which build no row for each edge as `keras.ops` would.

Each backend's module defines the same names:

- `sparse_product(matrix, transposed, dense)`: `matrix @ dense`, differentiable in `dense`. A matrix
  is `(values, columns, offsets)`: row `i` owns the entries from `offsets[i]` to `offsets[i + 1]`.
- `map_chunks(function, table, ids, *arrays)`: `function(table[ids[c]], *(a[c] for a in arrays))`
  for every chunk `c`, stacked. `function` must also accept all chunks at once.
- `opaque(array)`: a tensor that the compiler will not compute with while compiling.
- `not_compiled(function)`: `function`, whose NumPy calls `torch.compile` leaves to NumPy.
"""

from importlib import import_module

from kgfit.backend import NAME

_native = import_module(f"kgfit.backend.segments.on_{NAME}")

sparse_product = _native.sparse_product
map_chunks = _native.map_chunks
opaque = _native.opaque
not_compiled = _native.not_compiled
