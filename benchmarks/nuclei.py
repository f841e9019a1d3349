"""Nuclei from slide to written results, beside StarDist's network alone on the same area.

Usage: python -m benchmarks.nuclei [--side-px N] [--repeats N] [--peer-python PYTHON | --alone]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import install_peer, measure

PEER_SCRIPT = Path(__file__).with_name("stardist_peer.py")
PEER_PACKAGES = ("stardist", "tensorflow", "numpy<2.6")
BUILD_SLIDE = "import sys; from benchmarks.slides import *; print(dense_pyramid(int(sys.argv[1])))"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side-px", type=int, default=16_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--peer-python", type=Path, help="an environment that has StarDist")
    parser.add_argument("--alone", action="store_true", help="leave StarDist out")
    options = parser.parse_args()
    slide = measure(sys.executable, "-c", BUILD_SLIDE, options.side_px).last_line.strip()
    megapixels = options.side_px**2 / 1e6
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as output:
            ours = measure(sys.executable, "-m", "tfpath", "nuclei", slide, "-o", output)
        print(
            f"tfpath nuclei, whole process: {ours.wall_s:.1f} s, {ours.peak_mb:.0f} MB, "
            f"{int(ours.last_line.split()[-1]):,} nuclei in {megapixels:.0f} megapixels"
        )
        if not options.alone:
            python = options.peer_python or install_peer("stardist", PEER_PACKAGES)
            theirs = json.loads(measure(python, PEER_SCRIPT, megapixels).last_line)
            print(
                f"StarDist's network, {theirs['tile_px']} px tiles: {theirs['work_s']:.1f} s, "
                f"{theirs['work_s'] / ours.wall_s:.1f} times as long",
                flush=True,
            )


if __name__ == "__main__":
    main()
