"""Native sparse and tiled products, which build no row for each edge as `keras.ops` would.

Each backend's module defines the same names:

- `sparse_product(matrix, transposed, dense)`: `matrix @ dense`, differentiable in `dense`. A matrix
  is `(values, columns, offsets)`: row `i` owns the entries from `offsets[i]` to `offsets[i + 1]`.
- `map_tiles(function, tiles, table, ids)`: `function(tiles[c], table[ids[c]])` for every chunk `c`,
  stacked. `function` treats each tile of a chunk on its own.
- `opaque(array)`: a tensor that the compiler will not compute with while compiling.
"""

from importlib import import_module

from kgfit.backend import NAME

_native = import_module(f"kgfit.backend.segments.on_{NAME}")

sparse_product = _native.sparse_product
map_tiles = _native.map_tiles
opaque = _native.opaque
