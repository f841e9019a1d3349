"""Threads for work that releases the GIL: decoding, resizing and LiteRT."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from tfpath.errors import UsageError


def worker_count(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise UsageError(f"--workers is {workers}, but must be at least 1.")
    return workers or os.process_cpu_count() or 1


def map_in_order[T, R](
    function: Callable[[T], R], items: Iterable[T], workers: int | None
) -> Iterator[R]:
    """Map on threads, only a few items ahead of the consumer, so memory stays bounded."""
    count = worker_count(workers)
    with ThreadPoolExecutor(count) as pool:
        yield from pool.map(function, items, buffersize=2 * count)
