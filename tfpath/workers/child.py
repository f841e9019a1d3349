"""What runs inside a worker process."""

import contextlib
import functools
import importlib
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, cast

from tfpath import progress

PULSE_EVERY_S = 0.25


class Relay(progress.Screen):
    """Sends each call to the parent's screen."""

    def __init__(self, parent: Connection) -> None:
        self._parent, self._lock, self._last_s = parent, threading.Lock(), 0.0

    def say(self, message: str) -> None:
        self._send("say", message)

    def pulse(self) -> None:
        if time.monotonic() - self._last_s > PULSE_EVERY_S:
            self._send("pulse")

    def begin(self) -> None:
        self._send("pulse")

    def open(self, bar: object, description: str, total: int, unit: str) -> None:
        self._send("open", bar, description, total, unit)

    def advance(self, bar: object, steps: int) -> None:
        self._send("advance", bar, steps)

    def close(self, bar: object) -> None:
        self._send("close", bar)

    def _send(self, *call: object) -> None:
        with self._lock:
            self._last_s = time.monotonic()
            self._parent.send(call)


def start(parent: Connection) -> None:
    def die_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            parent.recv()  # Nothing is ever sent, so this returns when the parent is gone.
        os._exit(1)

    # Ctrl-C reaches every process of the terminal, and it is the parent that stops the others.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Decoders and runtimes print notices of their own. Ours go through the parent.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    threading.Thread(target=die_with_parent, daemon=True).start()
    progress.screen = Relay(parent)


def load(module: str) -> None:
    importlib.import_module(module)


def call(folder: str, function: bytes, item: object) -> Any:
    """`folder` is the parent's working folder, which may have changed since this process began."""
    os.chdir(folder)
    work = _unpickled(function)
    cast(Relay, progress.screen).begin()
    return work(item)


def forget() -> None:
    _unpickled.cache_clear()


@functools.lru_cache(maxsize=1)
def _unpickled(function: bytes) -> Callable[[Any], Any]:
    """A function that is sent again is the same object, so its models stay loaded."""
    return pickle.loads(function)
