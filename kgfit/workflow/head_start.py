"""Gathering the second stage's evidence while the embedding trains."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit.evidence import threads
from kgfit.models import KGEModel, reranking

if TYPE_CHECKING:
    from kgfit.models.reranking import Gatherer

# With more facts, the two jobs at once would raise the run's peak of memory too far.
_MOST_FACTS = 1_000_000


@contextlib.contextmanager
def head_start(model: KGEModel) -> Iterator[Gatherer | None]:
    """Gathers in a thread, as compiling and small steps leave cores idle. The result is the same.

    Gives what waits for the evidence and hands it over once, or `None` where nothing was started.
    """
    graph, is_abandoned = model.graph, threading.Event()
    if threads.num_cores() == 1 or not 0 < len(graph.train) <= _MOST_FACTS:
        yield None
        return

    def check(*_: Any) -> None:
        if is_abandoned.is_set():
            raise CancelledError

    gather = reranking.gatherer(model.knowledge, np.asarray(graph.valid), model.seed)
    with ThreadPoolExecutor(1) as pool:
        # Taken out of the list, the evidence is freed as soon as it has been learned from.
        pending = [pool.submit(gather, check)]
        try:
            yield lambda _: pending.pop().result()
        finally:
            is_abandoned.set()
