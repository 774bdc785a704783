"""The loops over the graph, compiled by Numba.

Kernels allocate nothing: their callers pass the working arrays, which they leave as they found
them. That keeps them quick to compile, and their work on any query within fixed bounds.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

# Without Numba's reference counts, passing a tuple of arrays to a helper costs nothing.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function that only kernels call, once for all kinds of integer."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    compiled: Any = numba.njit(function, **options)
    template = compiled.get_call_template

    def widened(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        # Left alone, Numba compiles it again for each width and each constant that is passed.
        kinds = map(numba.types.unliteral, arguments)
        wide = [numba.int64 if isinstance(kind, numba.types.Integer) else kind for kind in kinds]
        return template(tuple(wide), keywords)

    compiled.get_call_template = widened
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a function on its first call, and caches it beside the package or for the user."""
    # Numba notices a change to the kernel's own file, but not to a helper in another.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        compiled: Any = numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # No folder can be written.
        return cast(Function, numba.njit(function, nogil=True, **_OPTIONS))
    # Before it reads its cache, Numba imports its whole compiler and SciPy's linear algebra, which
    # triples the time to a first answer. Code that allocates nothing needs neither to run.
    cache = getattr(compiled, "_cache", None)
    if cache is not None and hasattr(cache, "_load_overload"):
        cache.load_overload = cache._load_overload
    return cast(Function, compiled)
