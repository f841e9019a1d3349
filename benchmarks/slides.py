"""Large JPEG pyramids built from real tissue, for the benchmarks."""

import itertools
import os
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks.measure import WORK
from tfpath.files import atomic_file
from tfpath.slides.pyramid import STORED_TILE_PX, TilePainter, write_pyramid
from tfpath.slides.source import Rgb, resize

DATA = Path(os.environ.get("TFPATH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
SOURCE_MPP = 0.69
# The section in breast-B4.jpg, with a margin of glass.
SECTION = np.s_[3000:9300, 900:8500]
CORE_ROWS = slice(2700, 3700)


def breast_pyramid(width_px: int, height_px: int, mpp: float = 0.25, kind: str = "svs") -> Path:
    """Return a slide of mirrored copies of the section at its true size; built on first use.

    `kind` is svs, with JPEG tiles; j2k.svs; ome.tif; or biopsy.svs, which is mostly glass.
    """
    path = WORK / f"breast-{width_px}x{height_px}-{mpp}.{kind}"
    if path.exists():
        return path
    section = cv2.imread(str(DATA / "slides" / "breast-B4.jpg"), cv2.IMREAD_COLOR_RGB)[SECTION]
    if kind == "biopsy.svs":
        section[: CORE_ROWS.start] = section[CORE_ROWS.stop :] = section[:200, :200].mean(
            axis=(0, 1)
        )
    downsamples = (1, 4, 16, 32)
    shrinks = {downsample: max(downsample * mpp / SOURCE_MPP, 1) for downsample in downsamples}
    sources = {
        downsample: cv2.resize(section, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)
        for downsample, by in shrinks.items()
    }

    def paint(downsample: int, x_px: int, y_px: int) -> Rgb:
        source = sources[downsample]
        step = downsample * mpp / SOURCE_MPP / shrinks[downsample]
        height, width = (side / shrinks[downsample] for side in section.shape[:2])
        left = ((x_px + 0.5) * step - 0.5) % (2 * width)
        top = ((y_px + 0.5) * step - 0.5) % (2 * height)
        return cv2.warpAffine(
            source,
            np.array([[step, 0, left], [0, step, top]]),
            (STORED_TILE_PX, STORED_TILE_PX),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )

    if kind in ("j2k.svs", "ome.tif"):
        _write_other(path, paint, (height_px, width_px), mpp)
    else:
        size = {"width_px": width_px, "height_px": height_px}
        write_pyramid(path, paint, mpp=mpp, downsamples=downsamples, quality=70, **size)
    return path


def _write_other(path: Path, paint: TilePainter, shape: tuple[int, int], mpp: float) -> None:
    is_ome = path.suffix == ".tif"
    with atomic_file(path) as file, tifffile.TiffWriter(file, bigtiff=True, ome=is_ome) as tiff:
        for by in (1, 4, 16):
            if is_ome:
                level = (
                    {"subifds": 2, "metadata": {"PhysicalSizeX": mpp}}
                    if by == 1
                    else {"subfiletype": 1}
                )
                options = {"compression": "jpeg", "compressionargs": {"level": 75}} | level
            else:
                options = {"compression": 33005, "compressionargs": {"level": 38}, "metadata": None}
                options["description"] = f"Aperio layout\n|MPP = {mpp}"
            corners = itertools.product(*(range(0, side // by, STORED_TILE_PX) for side in shape))
            tiff.write(
                (paint(by, x_px, y_px) for y_px, x_px in corners),
                shape=(shape[0] // by, shape[1] // by, 3),
                dtype="uint8",
                tile=(STORED_TILE_PX,) * 2,
                photometric="rgb",
                **options,
            )
            if by == 1 and not is_ome:
                tiff.write(paint(16, 0, 0), description=options["description"], metadata=None)


def varied() -> dict[str, Path]:
    """Return slides of several kinds, none of which the code was tuned on."""
    return {
        "40×, JPEG": breast_pyramid(29_000, 25_000, 0.2527),
        "20×, JPEG": breast_pyramid(15_500, 12_500, 0.4990),
        "40×, OME-TIFF": breast_pyramid(27_000, 24_000, 0.2427, "ome.tif"),
        "40×, JPEG 2000": breast_pyramid(20_000, 14_000, 0.2500, "j2k.svs"),
        "40×, sparse biopsy": breast_pyramid(60_000, 40_000, 0.2520, "biopsy.svs"),
    }


def dense_pyramid(side_px: int) -> Path:
    """Return a 40× slide that is all tumour: MoNuSeg's images, side by side."""
    path = WORK / f"dense-{side_px}.svs"
    if path.exists():
        return path
    files = sorted((DATA / "monuseg" / "images").iterdir())
    images = [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in files]
    mosaic = np.vstack([np.hstack(images[row::5]) for row in range(5)])
    levels = {by: resize(mosaic, mosaic.shape[1] // by, len(mosaic) // by) for by in (1, 4, 8)}

    def paint(downsample: int, x_px: int, y_px: int) -> Rgb:
        level, steps = levels[downsample], np.arange(STORED_TILE_PX)
        return level[(y_px + steps) % len(level)].take(x_px + steps, axis=1, mode="wrap")

    write_pyramid(
        path, paint, width_px=side_px, height_px=side_px, mpp=0.25, downsamples=tuple(levels)
    )
    return path
