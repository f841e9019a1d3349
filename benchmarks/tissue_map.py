"""The tissue map of a 100,000 × 80,000 px pyramid, through the API and the command line.

Usage: python -m benchmarks.tissue_map
"""

import statistics
import sys
import tempfile
import time

import tfpath
from benchmarks.measure import measure

BUILD_SLIDE = "from benchmarks.slides import *; print(breast_pyramid(100_000, 80_000))"
REPEATS = 5


def main() -> None:
    path = measure(sys.executable, "-c", BUILD_SLIDE).last_line.strip()
    commands = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as output:
            commands.append(measure(sys.executable, "-m", "tfpath", "density", path, "-o", output))
    calls_s = []
    for _ in range(REPEATS):
        start_s = time.perf_counter()
        with tfpath.open_slide(path) as slide:
            tissue = tfpath.map_tissue(slide)
        calls_s.append(time.perf_counter() - start_s)
    print(f"{tissue.tissue_mm2:.0f} mm² of tissue in {tissue.section_count} sections")
    print(f"open_slide and map_tissue: {statistics.median(calls_s):.2f} s")
    print(
        f"tfpath density, whole process: {statistics.median(run.wall_s for run in commands):.2f} s,"
        f" {max(run.peak_mb for run in commands):.0f} MB"
    )


if __name__ == "__main__":
    main()
