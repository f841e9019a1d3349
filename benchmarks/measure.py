"""Timing a whole process, and installing a peer. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WORK = Path(os.environ.get("TFPATH_BENCHMARK_DIR", Path(__file__).parent / "work"))
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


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
    """Run a command. The peak is that of its largest process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_s = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start_s
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Measured(wall_s, usage.ru_maxrss * MAXRSS_BYTES / 1e6, output.readlines()[-1])
