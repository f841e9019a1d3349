"""Density error on sections composed from real fat and real dense tissue in known shares.

Usage: python -m benchmarks.density_accuracy [tune|score]
"""

import itertools
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import tfpath
from benchmarks.composed import compose

SHARES = (0.05, 0.2, 0.4, 0.6, 0.85)
# Frame width in mm, and the resolution at which it is saved: a detail, a biopsy, a whole section.
FRAMES = ((2, 1.0), (7, 3.0), (20, 9.0))


def errors(
    part: str, folder: Path, frames: tuple = FRAMES
) -> dict[tuple[float, bool], list[float]]:
    """Return the signed errors in points, by frame width and by whether the mpp was given."""
    rng = np.random.default_rng(0)
    found: dict[tuple[float, bool], list[float]] = {}
    for (width_mm, mpp), share in itertools.product(frames, SHARES):
        path = folder / f"{width_mm}mm-{share}.jpg"
        image = compose(part, share, width_mm, mpp, rng)
        cv2.imwrite(str(path), image[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 85))
        for stated in (True, False):
            row = tfpath.density(path, mpp=mpp if stated else None).iloc[0]
            found.setdefault((width_mm, stated), []).append(row["density_percent"] - 100 * share)
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = errors(sys.argv[1] if len(sys.argv) > 1 else "score", Path(folder))
    for (width_mm, stated), points in found.items():
        print(f"{width_mm:>2} mm, {'with' if stated else '  no'} mpp:", np.round(points, 1))
    absolute = np.abs(list(found.values()))
    print(f"mean error {absolute.mean():.2f} points, worst {absolute.max():.2f}")


if __name__ == "__main__":
    main()
