"""Work on all cores, through threads: the kernels and NumPy release the interpreter's lock."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def num_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], multiplies: bool = True
) -> list[Result]:
    """`work` on each task, in order. No thread outlives the call, so forking stays safe.

    Args:
        multiplies: Whether the work takes matrix products. Their own threads would spin while they
            wait for ours, so they are turned off meanwhile, in the whole process.
    """
    workers = min(num_cores(), len(tasks))
    if workers <= 1:
        return [work(task) for task in tasks]
    limit = (
        _thread_pools().limit(limits=1, user_api="blas") if multiplies else contextlib.nullcontext()
    )
    with limit, ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, tasks))


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
