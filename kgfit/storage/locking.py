"""One run at a time for each output file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from kgfit.storage.atomic import hidden_beside


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other runs from `path`. The system frees the lock of a process that is killed."""
    lock_path = hidden_beside(path, "lock")
    lock = filelock.FileLock(lock_path, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BlockingIOError(
            f"Another run that writes {path} is under way. Wait for it, or name another file."
        ) from None
    try:
        yield
    finally:
        # Before the release, or this could remove the file that the next run has locked.
        with contextlib.suppress(OSError):
            lock_path.unlink()
        lock.release()
