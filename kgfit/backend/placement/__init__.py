"""Tables too large to copy, on one device or, with JAX, divided among several.

Both modules define the same names:

- `full(shape, value, dtype, layout)`: a constant tensor, each device making its own part.
- `fill(variable, read, step)`: sets the rows to `read(start, stop)`, in place, `step` at a time.
  A process is asked only for the rows that its devices hold.
- `read_rows(variable, start, stop)`: those rows, on the host of every process.
- `use_huge_pages(variable)`: makes reading scattered rows on a CPU cheaper, where that is possible.
- `free_bytes()`: the unused memory of an accelerator, or `None` if there is only the host's.
- `from_all(array)`: each process's `array`, stacked.
"""

from importlib import import_module

from kgfit.backend import NAME

_native = import_module(f"kgfit.backend.placement.{'on_jax' if NAME == 'jax' else 'eager'}")

full = _native.full
fill = _native.fill
read_rows = _native.read_rows
use_huge_pages = _native.use_huge_pages
free_bytes = _native.free_bytes
from_all = _native.from_all
