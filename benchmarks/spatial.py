"""Spatial features: 20,000 points beside HistomicsTK, and a million through the command line.

Usage: python -m benchmarks.spatial
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import tfpath
from benchmarks.measure import WORK, measure
from benchmarks.slides import DATA

PEER_SCRIPT = Path(__file__).with_name("histomicstk_peer.py")
# It has no wheel for this Python, and the module that is timed is plain Python in any of them.
PEER_OPTIONS = "--no-deps --only-binary=:all: --python-version=3.12 histomicstk"
COPIES_ACROSS, COPIES = 8, 50


def main() -> None:
    path = DATA / "reference" / "points_20000.csv"
    points = np.loadtxt(path, delimiter=",", skiprows=1)
    if not (peer := WORK / "histomicstk").exists():
        install = [sys.executable, "-m", "pip", "install", "-q", "--target", peer]
        subprocess.run([*install, *PEER_OPTIONS.split()], check=True)
    theirs_s = float(measure(sys.executable, PEER_SCRIPT, peer, path).last_line)
    ours_s = min(timeit.repeat(lambda: tfpath.spatial_features(points / 4), number=1, repeat=3))
    print(f"20,000 points: {ours_s:.3f} s, HistomicsTK {theirs_s:.2f} s, {theirs_s / ours_s:.0f}×")

    shifts = np.ptp(points, axis=0) * np.array([divmod(n, COPIES_ACROSS) for n in range(COPIES)])
    with tempfile.TemporaryDirectory() as folder:
        table, many = Path(folder) / "million.csv", np.concatenate(points + shifts[:, None])
        np.savetxt(table, many, "%.2f", ",", header="x_px,y_px", comments="")
        options = "--mpp", 0.25, "-o", Path(folder) / "out"
        run = measure(sys.executable, "-m", "tfpath", "spatial", table, *options)
    print(f"{len(many):,} points, whole process: {run.wall_s:.1f} s, {run.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
