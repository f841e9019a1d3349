"""The same isolated calls, spread over a Dask cluster whose machines share a file system."""

import contextlib
import functools
import multiprocessing
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfpath.errors import UsageError
from tfpath.extras import require
from tfpath.progress import say
from tfpath.workers.pool import Lost, map_isolated

CONNECT_TIMEOUT_S = 10


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    require("cluster", "--scheduler", "distributed")
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"--scheduler {address}: cannot be reached ({error}).") from None
    with client:
        if not client.nthreads():
            say(f"{address} has no workers yet. Waiting for one.")
        yield client


def map_on_cluster[T, R](
    client: Any, function: Callable[[T], R], items: Sequence[T], timeout_s: float
) -> Generator[tuple[T, R | Lost]]:
    """Dask runs an item again elsewhere if its worker is lost."""
    import distributed

    call = functools.partial(_isolated, function, Path.cwd(), timeout_s)
    futures = client.map(call, items, pure=False)
    by_key = dict(zip((future.key for future in futures), items, strict=True))
    for future in distributed.as_completed(futures, loop=client.loop):
        try:
            yield by_key[future.key], future.result()
        except distributed.KilledWorker:
            yield by_key[future.key], Lost("several Dask workers died with it. Run it again.")
        except distributed.client.FutureCancelledError:
            raise UsageError("The Dask scheduler was lost. Run this again to go on.") from None


def _isolated[T, R](
    function: Callable[[T], R], folder: Path, timeout_s: float, item: T
) -> R | Lost:
    # Dask's workers are daemons, which may have no children. Ours end with their parent anyway.
    multiprocessing.current_process().daemon = False
    ((_, result),) = map_isolated(function, [item], 1, timeout_s, folder)
    return result
