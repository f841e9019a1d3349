"""Timing a whole process. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Measured(NamedTuple):
    wall_s: float
    peak_mb: float
    last_line: str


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
