"""One process for each slot, replaced when it dies or stalls."""

import contextlib
import itertools
import multiprocessing
import queue
import re
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import loky
from loky.process_executor import TerminatedWorkerError

from tfpath import progress
from tfpath.settings import DEFAULT_TIMEOUT_S
from tfpath.workers import child

TICK_S = 0.1
# Starting and importing are not held against a call.
START_S = 120
# A process that waits this long for more work ends. Until then, the next call starts at once.
IDLE_S = 30


class Lost(NamedTuple):
    """Stands for the result of a call whose process crashed, was killed or hung."""

    cause: str


class Worker:
    """Unlike the standard library's, loky's processes do not run the user's script again."""

    def __init__(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._executor = loky.ProcessPoolExecutor(
            1, timeout=IDLE_S, initializer=child.start, initargs=(theirs,)
        )
        self._bars: set[object] = set()
        self.quiet_s = 0.0
        # A worker that dies while it waits for work is no fault of the next item's.
        self.is_waiting = False

    def submit(self, function: Callable[..., Any], *arguments: object) -> Future:
        # loky replaces a process that has grown, between two calls. That is no news to users.
        warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
        self.quiet_s = -START_S
        return self._executor.submit(function, *arguments)

    def listen(self) -> None:
        while self._pipe.poll():
            method, *arguments = self._pipe.recv()
            getattr(progress.screen, method)(*arguments)
            self._bars ^= {arguments[0]} if method in ("open", "close") else set()
            self.quiet_s, self.is_waiting = 0, False

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)
        self._pipe.close()
        while self._bars:
            progress.screen.close(self._bars.pop())


_idle: queue.LifoQueue[Worker] = queue.LifoQueue()


def start_early(module: str) -> None:
    """Have a worker import a module while this process does its own imports."""
    (worker := Worker()).submit(child.load, module)
    _idle.put(worker)


def map_isolated[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    processes: int,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    folder: Path | None = None,
) -> Generator[tuple[T, R | Lost]]:
    """Yield each item and its result, as they finish. An exception ends them all.

    A call is given up when it has shown no progress for `timeout_s`. Relative paths start from
    `folder`, by default the working one.
    """
    arguments, waiting = (str(folder or Path.cwd()), cloudpickle.dumps(function)), iter(items)
    running: dict[Future, tuple[Worker, T]] = {}
    free: list[Worker] = []
    try:
        while True:
            for item in itertools.islice(waiting, processes - len(running)):
                worker, future = _submit(free, *arguments, item)
                running[future] = worker, item
            if not running:
                return
            done, _ = wait(running, TICK_S, FIRST_COMPLETED)
            for future, (worker, item) in list(running.items()):
                # Counted in ticks, so that a laptop's sleep or Ctrl-Z is no hang.
                worker.quiet_s += 0 if done else TICK_S
                worker.listen()
                if lost := _loss(future, worker, timeout_s):
                    running.pop(future)[0].kill()
                    if worker.is_waiting:
                        waiting = itertools.chain([item], waiting)
                    else:
                        yield item, lost
                elif future in done:
                    free.append(running.pop(future)[0])
                    worker.is_waiting = True
                    yield item, future.result()
    finally:
        for worker, _ in running.values():
            worker.kill()
        for worker in free:
            with contextlib.suppress(TerminatedWorkerError):
                worker.submit(child.forget)
                _idle.put(worker)


def _submit(free: list[Worker], *arguments: object) -> tuple[Worker, Future]:
    """Pass over workers that were killed while they waited."""
    while True:
        try:
            worker = free.pop() if free else _idle.get_nowait()
        except queue.Empty:
            worker = Worker()
        with contextlib.suppress(TerminatedWorkerError):
            return worker, worker.submit(child.call, *arguments)


def _loss(future: Future, worker: Worker, timeout_s: float) -> Lost | None:
    if not future.done():
        stalled = (
            f"made no progress for {timeout_s:g} s, and was given up. Check that it is whole and "
            "its disk can be reached, or allow longer with --timeout."
        )
        return Lost(stalled) if worker.quiet_s > timeout_s else None
    if not isinstance(error := future.exception(), TerminatedWorkerError):
        return None
    signal = re.search(r"\{(\w+)\(", str(error))
    if signal and signal[1] == "SIGKILL":
        return Lost("its process was killed, perhaps for lack of memory. Try fewer --workers.")
    named = f" ({signal[1]})" if signal else ""
    return Lost(f"crashed the process that read it{named}. It may be corrupt: copy it again.")
