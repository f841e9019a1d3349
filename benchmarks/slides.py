"""Large JPEG pyramids built from real tissue, for the benchmarks."""

import os
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import WORK
from tfpath.slides.pyramid import STORED_TILE_PX, write_pyramid
from tfpath.slides.source import Rgb, resize

DATA = Path(os.environ.get("TFPATH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
SOURCE_MPP = 0.69
# The section in breast-B4.jpg, with a margin of glass.
SECTION = np.s_[3000:9300, 900:8500]


def breast_pyramid(width_px: int, height_px: int, mpp: float = 0.25) -> Path:
    """Return a slide of mirrored copies of the section at its true size; built on first use."""
    path = WORK / f"breast-{width_px}x{height_px}-{mpp}.svs"
    if path.exists():
        return path
    section = cv2.imread(str(DATA / "slides" / "breast-B4.jpg"), cv2.IMREAD_COLOR_RGB)[SECTION]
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

    write_pyramid(
        path,
        paint,
        width_px=width_px,
        height_px=height_px,
        mpp=mpp,
        downsamples=downsamples,
        quality=70,
    )
    return path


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
