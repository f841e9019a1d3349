"""Sections composed from real fat and real dense tissue, and photographs of them."""

import functools
from pathlib import Path

import cv2
import numpy as np

from benchmarks.slides import DATA
from tfpath.cohort.tables import write_table
from tfpath.slides.source import Rgb
from tfpath.tasks.density import density_class

FAT_MPP, DENSE_MPP = 0.5, 0.25
GLASS_RGB = (243, 243, 243)
BREAST_SITES = ("TCGA-A7", "TCGA-AR", "TCGA-E2")
# The paper's 965 sections of 93 women, of which class 3 is the most common and 1 and 5 the rarest.
SECTIONS, PATIENTS = 965, 93
CLASS_SHARES = (0.12, 0.2, 0.34, 0.22, 0.12)
CLASS_LIMITS = (0, 0.1, 0.25, 0.5, 0.75, 1)
COHORT_MPP = 9.0


def source_tiles(part: str) -> tuple[list[Path], list[Path]]:
    fat = sorted((DATA / "adipose" / "fat").iterdir())
    images = sorted((DATA / "monuseg" / "images").iterdir())
    dense = [path for path in images if path.name.startswith(BREAST_SITES)]
    return (fat[:2], dense[::2]) if part == "tune" else (fat[2:], dense[1::2])


@functools.lru_cache(maxsize=16)
def _scaled(path: Path, scale: float) -> Rgb:
    tile = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    return cv2.resize(tile, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def mosaic(paths: list[Path], scale: float, side_px: int, rng: np.random.Generator) -> Rgb:
    tiles = [_scaled(path, scale) for path in paths]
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


def write_cohort(folder: Path, sections: int = SECTIONS, patients: int = PATIENTS) -> Path:
    """Write sections and their table. The last 15 % of patients, the test, have their own tiles."""
    if (table := folder / "labels.csv").exists():
        return table
    rng, rows = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(sections):
        patient = index * patients // sections
        split = ("train", "val", "test")[np.searchsorted((0.7, 0.85), patient / patients, "right")]
        label = rng.choice(5, p=CLASS_SHARES)
        share = rng.uniform(*CLASS_LIMITS[label : label + 2])
        part = "tune" if split == "test" else "score"
        image = compose(part, share, rng.uniform(7, 11), COHORT_MPP, rng)
        cv2.imwrite(str(folder / f"s{index:03d}.jpg"), image[..., ::-1])
        row = {"slide": f"s{index:03d}", "patient": f"p{patient}", "split": split}
        rows.append(row | {"density_class": density_class(100 * share)})
    write_table(table, rows, list(rows[0]))
    return table


def photograph(
    scan: Rgb,
    rng: np.random.Generator,
    *,
    size_px: tuple[int, int] = (4032, 3024),
    light: tuple[int, int, int] = (238, 205, 160),
    ring: bool = True,
    blur_px: float = 1.0,
) -> Rgb:
    """Imitate a phone: a tinted lamp that fades to one side, an eyepiece, soft focus and noise."""
    width_px, height_px = size_px
    scale = 0.92 * height_px / max(scan.shape[:2])
    shrunk = cv2.resize(scan, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = (height_px - shrunk.shape[0]) // 2, (width_px - shrunk.shape[1]) // 2
    image = np.full((height_px, width_px, 3), scan[0, 0], np.float32)
    image[top : top + shrunk.shape[0], left : left + shrunk.shape[1]] = shrunk
    y, x = (np.linspace(-side, side, side, dtype=np.float32) / height_px for side in size_px[::-1])
    radius = np.hypot(x, y[:, None])
    gain = (1 - 0.2 * radius**2 / (1 + radius**2 / 4)) * (0.9 + 0.08 * x)
    if ring:
        gain *= np.clip((0.99 - radius) / 0.02, 0.07, 1)
    image *= gain[..., None] * np.float32(light) / GLASS_RGB[0]
    noise = 3 * rng.standard_normal((height_px, width_px, 1), np.float32)
    return np.clip(cv2.GaussianBlur(image, (0, 0), blur_px) + noise, 0, 255).astype(np.uint8)
