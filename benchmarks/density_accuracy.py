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
from benchmarks.slides import DATA
from tfpath.slides.source import Rgb

FAT_MPP, DENSE_MPP = 0.5, 0.25
GLASS_RGB = (243, 243, 243)
BREAST_SITES = ("TCGA-A7", "TCGA-AR", "TCGA-E2")
SHARES = (0.05, 0.2, 0.4, 0.6, 0.85)
# Frame width in mm, and the resolution at which it is saved: a detail, a biopsy, a whole section.
FRAMES = ((2, 1.0), (7, 3.0), (20, 9.0))


def source_tiles(part: str) -> tuple[list[Path], list[Path]]:
    fat = sorted((DATA / "adipose" / "fat").iterdir())
    images = sorted((DATA / "monuseg" / "images").iterdir())
    dense = [path for path in images if path.name.startswith(BREAST_SITES)]
    return (fat[:2], dense[::2]) if part == "tune" else (fat[2:], dense[1::2])


def mosaic(paths: list[Path], scale: float, side_px: int, rng: np.random.Generator) -> Rgb:
    tiles = [
        cv2.resize(
            cv2.imread(str(path), cv2.IMREAD_COLOR_RGB),
            None,
            fx=scale,
            fy=scale,
            interpolation=cv2.INTER_AREA,
        )
        for path in paths
    ]
    count = range(-(-side_px // len(tiles[0])))
    rows = [
        [np.rot90(tiles[rng.integers(len(tiles))], rng.integers(4)) for _ in count] for _ in count
    ]
    return np.vstack([np.hstack(row) for row in rows])[:side_px, :side_px]


def compose(part: str, share: float, width_mm: float, mpp: float, rng: np.random.Generator) -> Rgb:
    """Return a section on glass whose tissue is `share` dense, in smooth random patches."""
    side_px = round(1000 * width_mm / mpp)
    fat_paths, dense_paths = source_tiles(part)

    def field(knots: int) -> np.ndarray:
        noise = rng.standard_normal((knots, knots), np.float32)
        return cv2.resize(noise, (side_px, side_px), interpolation=cv2.INTER_CUBIC)

    axis = np.linspace(-1, 1, side_px)
    section = np.hypot(*np.meshgrid(axis, axis)) + 0.04 * field(6) < 0.85
    patches = field(4 + round(width_mm / 3))
    dense = section & (patches < np.quantile(patches[section], share))
    image = np.full((side_px, side_px, 3), GLASS_RGB, np.uint8)
    image[section] = mosaic(fat_paths, FAT_MPP / mpp, side_px, rng)[section]
    image[dense] = mosaic(dense_paths, DENSE_MPP / mpp, side_px, rng)[dense]
    return image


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
