"""Kill runs at random moments, and compare what they end with against unbroken ones.

Usage: python -m benchmarks.interruptions [cohort] [grade]
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import WORK
from benchmarks.slides import DATA
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section

FOLDER = WORK / "interruptions"


def run(arguments: list[object], output: Path, kill_after_s: float | None = None) -> bool:
    """Say whether the command finished. Half the kills spare its worker processes."""
    command = [sys.executable, "-m", "tfpath", *map(str, arguments), "-o", str(output)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if process.wait(kill_after_s):
                raise RuntimeError(f"{command} failed")
            return True
        (os.killpg if round(1000 * kill_after_s) % 2 else os.kill)(process.pid, signal.SIGKILL)
    return False


def compare(name: str, arguments: list[object], kills: int, start_s: float, pattern: str) -> None:
    """`start_s` is about how long the command takes before it does anything that is kept."""
    whole, broken = FOLDER / name / "whole", FOLDER / name / "broken"
    shutil.rmtree(whole.parent, ignore_errors=True)
    began_s = time.perf_counter()
    run(arguments, whole)
    step_s, rng = (time.perf_counter() - began_s - start_s) / kills, np.random.default_rng(0)
    killed = 0
    while killed < kills and not run(arguments, broken, start_s + rng.uniform(-1, 1) * step_s):
        killed += 1
    if killed == kills:
        run(arguments, broken)
    ours, theirs = (
        {
            path.relative_to(of): path.read_bytes()
            for path in of.rglob(pattern)
            if path.is_file() and ".tfpath" not in path.relative_to(of).parts
        }
        for of in (broken, whole)
    )
    differing = [str(path) for path in ours | theirs if ours.get(path) != theirs.get(path)]
    print(f"{name}: killed {killed} times; of {len(theirs)} files, these differ: {differing}")


def cohort() -> None:
    for seed in range(30):
        if not (path := FOLDER / "slides" / f"{seed}.svs").exists():
            section = synthetic_section(width_um=1000, height_um=800, seed=seed)
            write_image(path, section.image, mpp=0.5)
    compare("cohort", ["analyze", FOLDER / "slides"], 30, 2.5, "*")


def grade() -> None:
    data = [DATA / "tcga-brca" / "bags.npz", "--labels", DATA / "tcga-brca" / "grades.csv"]
    compare("grade", ["train", "grade", *data], 5, 16, "*.csv")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for check in sys.argv[1:] or ["cohort", "grade"]:
        {"cohort": cohort, "grade": grade}[check]()
