"""Threads for work that releases the GIL: decoding, resizing and LiteRT."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar

from tfpath.errors import UsageError
from tfpath.progress import pulse

# Ctrl-C reaches only the main thread. These tell the maps inside its threads to stop too.
_outer_maps: ContextVar[tuple[threading.Event, ...]] = ContextVar("outer_maps", default=())


def worker_count(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise UsageError(f"--workers is {workers}, but must be at least 1.")
    return workers or os.process_cpu_count() or 1


def map_in_order[T, R](
    function: Callable[[T], R], items: Iterable[T], workers: int | None
) -> Iterator[R]:
    """Map on threads, only a few items ahead of the consumer, so memory stays bounded."""
    count, abandoned = worker_count(workers), threading.Event()
    outer = _outer_maps.get()
    with ThreadPoolExecutor(
        count, initializer=_outer_maps.set, initargs=((*outer, abandoned),)
    ) as pool:
        try:
            for result in pool.map(function, items, buffersize=2 * count):
                if any(event.is_set() for event in outer):
                    raise CancelledError
                pulse()
                yield result
        finally:
            abandoned.set()
