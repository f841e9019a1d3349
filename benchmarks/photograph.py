"""`tfpath density` on imitated 12-megapixel photographs, against the same sections' scans.

Usage: python -m benchmarks.photograph
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import WORK, measure

FOLDER = WORK / "photographs"
LIGHTS = {
    "warm": {"light": (242, 208, 158), "ring": False},
    "eyepiece": {"light": (225, 205, 170), "ring": True},
    "cool": {"light": (185, 198, 222), "ring": False},
}


def write_pictures() -> None:
    import cv2
    import numpy as np

    from benchmarks.composed import compose, photograph
    from benchmarks.slides import DATA

    rng = np.random.default_rng(0)
    real = cv2.imread(str(DATA / "slides" / "breast-B4.jpg"), cv2.IMREAD_COLOR_RGB)
    scans = {"real": real} | {
        f"{width_mm}mm": compose("score", share, width_mm, width_mm / 3, rng)
        for width_mm, share in ((3, 0.8), (6, 0.1), (10, 0.35), (15, 0.6))
    }
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, scan in scans.items():
        pictures = {light: photograph(scan, rng, **options) for light, options in LIGHTS.items()}
        for kind, image in {"scan": scan, **pictures}.items():
            cv2.imwrite(str(FOLDER / f"{name}-{kind}.jpg"), image[..., ::-1])
    print(*scans)


def main() -> None:
    # In another process, as a child's peak memory counts its parent's.
    names = measure(sys.executable, "-c", f"from {__spec__.name} import *; write_pictures()")
    runs = []
    for name in names.last_line.split():
        for kind in ("scan", *LIGHTS):
            with tempfile.TemporaryDirectory() as output:
                path = Path(FOLDER, f"{name}-{kind}.jpg")
                run = measure(sys.executable, "-m", "tfpath", "density", path, "-o", output)
            runs += [run] * (kind != "scan")
            print(run.last_line.strip())
    seconds, peak_mb = statistics.median(of.wall_s for of in runs), max(of.peak_mb for of in runs)
    print(f"A photograph, whole process: median {seconds:.2f} s, at most {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
