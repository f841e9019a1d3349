"""Reading many files for a training, where one that cannot be read is no reason to stop."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

from tfpath.errors import SlideError
from tfpath.progress import progress_bar
from tfpath.workers.compute import Compute
from tfpath.workers.pool import Lost, map_isolated


def read_each[R](
    read: Callable[..., R], files: Mapping[str, tuple], compute: Compute, title: str
) -> Iterator[tuple[str, R | SlideError]]:
    """`files` has each call's arguments, the file first. Results come as they are ready."""
    call, processes = functools.partial(_attempt, read), compute.processes(len(files))
    with (
        closing(map_isolated(call, files.items(), processes, compute.timeout_s)) as results,
        progress_bar(title, len(files), "files") as advance,
    ):
        for (name, (file, *_)), result in results:
            advance(1)
            yield (
                name,
                SlideError(f"{file}: {result.cause}") if isinstance(result, Lost) else result,
            )


def _attempt[R](read: Callable[..., R], item: tuple[str, tuple]) -> R | SlideError:
    try:
        return read(*item[1])
    except SlideError as error:
        return error
