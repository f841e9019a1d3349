"""Timing a whole process, and installing a peer."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

WORK = Path(os.environ.get("TFPATH_BENCHMARK_DIR", Path(__file__).parent / "work"))
POLL_S = 0.1


class Measured(NamedTuple):
    wall_s: float
    peak_mb: float
    last_line: str


def install_peer(name: str, packages: tuple[str, ...]) -> Path:
    """Install the latest release in an environment of its own, and return its Python."""
    python = WORK / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qU", *packages], check=True)
    return python


def measure(*command: object) -> Measured:
    """Run a command. The peak is of the resident memory of all its processes together."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_s, peak_bytes = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        (waiter := threading.Thread(target=process.wait)).start()
        while waiter.is_alive():
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(of.memory_info().rss for of in family))
            waiter.join(POLL_S)
        wall_s = time.perf_counter() - start_s
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Measured(wall_s, peak_bytes / 1e6, "".join(output.readlines()[-1:]))


def tfpath_command(*arguments: object) -> Measured:
    """Run a command into a fresh folder, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as folder:
        return measure(sys.executable, "-m", "tfpath", *arguments, "-o", Path(folder) / "out")


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=repeats))
