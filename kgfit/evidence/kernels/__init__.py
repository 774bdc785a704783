"""The loops over the graph, compiled by Numba.

Kernels allocate nothing: their callers pass the working arrays, which they leave as they found
them. That keeps them quick to compile, and their work on any query within fixed bounds.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's reference counts, passing a tuple of arrays to a helper costs nothing.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def helper(function: Function) -> Function:
    """Compiles a function that only kernels call, once for all kinds of integer."""
    compiled = numba.njit(function, **_OPTIONS | {"no_cpython_wrapper": True})
    template = compiled.get_call_template  # type: ignore[attr-defined]

    def widened(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        # Left alone, Numba compiles it again for each width and each constant that is passed.
        kinds = map(numba.types.unliteral, arguments)
        wide = [numba.int64 if isinstance(kind, numba.types.Integer) else kind for kind in kinds]
        return template(tuple(wide), keywords)

    compiled.get_call_template = widened  # type: ignore[attr-defined]
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compiles a function on its first call, and caches it beside the package or for the user."""
    # Numba notices a change to the kernel's own file, but not to a helper in another.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, **_OPTIONS))
    except RuntimeError:  # No folder can be written.
        return cast(Function, numba.njit(function, nogil=True, **_OPTIONS))
