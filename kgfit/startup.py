"""Set up the backend before Keras is imported."""

import atexit
import contextlib
import gc
import json
import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

_OBJECTS_A_PASS = 50_000  # Python's own is 700.


def choose_backend() -> None:
    """Select JAX where Keras would otherwise fail for want of TensorFlow.

    Keras defaults to TensorFlow and writes that into `keras.json` on its first import, so that
    entry says nothing about what the user chose. Any other choice is left alone.
    """
    if "keras" in sys.modules or os.environ.get("KERAS_BACKEND"):
        return
    if _configured_backend() == "tensorflow" and find_spec("tensorflow") is None:
        os.environ["KERAS_BACKEND"] = "jax"


def choose_command_backend() -> None:
    """Select JAX unless `KERAS_BACKEND` is set: the command line is fastest and quietest on it."""
    if "keras" not in sys.modules and not os.environ.get("KERAS_BACKEND"):
        os.environ["KERAS_BACKEND"] = "jax"


def cache_compiled_programs() -> None:
    """Has JAX keep what it compiles in the user's cache. On a small graph that is half of a run."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "kgfit", "jax")
    with contextlib.suppress(OSError, RuntimeError):  # Without a home, every run compiles.
        (folder := folder.expanduser()).mkdir(mode=0o700, parents=True, exist_ok=True)
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ and os.access(folder, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
            os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**27))


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Spares a command the garbage collector's many passes over what its imports have made."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_PASS, *thresholds[1:])
    atexit.register(gc.freeze)  # Or Python would walk over them again as it ends.
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _configured_backend() -> str:
    home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
    try:
        return json.loads((home / "keras.json").read_text()).get("backend", "tensorflow")
    except OSError, ValueError:
        return "tensorflow"
