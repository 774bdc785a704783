"""Refuse what cannot fit before it is allocated: the system would kill the process instead."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from kgfit import backend
from kgfit.backend import placement

# Anything smaller is not worth asking the system about.
_TRIVIAL = 2**26
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require(size: int, what: str, way_out: str, devices: tuple[int, int] = (1, 1)) -> None:
    """Raises `MemoryError` unless `size` more bytes fit.

    Args:
        what: What takes them, as the subject of a sentence.
        devices: How many devices divide them, and how many of those this process drives.
    """
    if size < _TRIVIAL:
        return
    share, where = size // devices[0], "on each device"
    if (free := placement.free_bytes()) is None:
        share, where, free = share * devices[1], "in this process", free_on_host()
    if share > free:
        divided = "" if share == size else f", {_readable(share)} of it {where}"
        raise MemoryError(
            f"{what} would take {_readable(size)}{divided}, but only {_readable(free)} of memory "
            f"is free. {way_out}"
        )


@contextlib.contextmanager
def explained(what: str, way_out: str) -> Iterator[None]:
    """Turns a backend's own error for a full device into `MemoryError`, as `require` raises."""
    try:
        yield
    except Exception as error:
        if not backend.is_out_of_memory(error):
            raise
        raise MemoryError(f"{what} ran out of memory on {backend.device()}. {way_out}") from error


def free_on_host() -> int:
    """The bytes that this process may still take, under a container's or a job's limit too."""
    used = psutil.Process().memory_info().rss
    limited = (max(limit - used, 0) for limit in _cgroup_limits())
    return min([psutil.virtual_memory().available, *limited])


def _cgroup_limits() -> Iterator[int]:
    """The limits on this process's control group and those above it, which psutil does not see."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                file = _CGROUPS / controller / folder / name
                if file.exists() and (limit := file.read_text().strip()).isdigit():
                    yield int(limit)


def _readable(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
