"""Work on all cores, through threads: the kernels and NumPy release the interpreter's lock."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class _OneBlasThread:
    """While any caller is inside, a matrix product starts no threads of its own.

    Those would spin while they wait for ours, which on a busy machine takes ten times as long.
    """

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._libraries: Any = None

    def __enter__(self) -> None:
        from threadpoolctl import ThreadpoolController

        with self._lock:
            self._libraries = self._libraries or ThreadpoolController()
            if not self._callers:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


def num_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`work` on each task, in order. No thread outlives the call, so forking stays safe."""
    workers = min(num_cores(), len(tasks))
    if workers <= 1:
        return [work(task) for task in tasks]
    with _ONE_BLAS_THREAD, ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, tasks))


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
