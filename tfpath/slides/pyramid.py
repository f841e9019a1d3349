"""Writing a tiled JPEG pyramid that OpenSlide and QuPath read as an Aperio SVS."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from tfpath.files import atomic_file
from tfpath.slides.source import Rgb, resize

# Given a level's downsample and a corner in that level's pixels, returns one stored tile.
type TilePainter = Callable[[int, int, int], Rgb]

STORED_TILE_PX = 256


def write_pyramid(
    path: Path,
    paint: TilePainter,
    *,
    width_px: int,
    height_px: int,
    mpp: float | None,
    downsamples: Sequence[int] = (1, 4, 16),
    quality: int = 80,
    rgb_jpeg: bool = True,
) -> None:
    """Write tile by tile, so the slide may be larger than memory.

    `rgb_jpeg` stores RGB samples, as Aperio's scanners do; otherwise they are YCbCr.
    """
    description = f"Aperio layout, written by tfpath\n{width_px}x{height_px} JPEG/RGB"
    description += f"|MPP = {mpp}" if mpp else ""
    with atomic_file(path) as temporary, tifffile.TiffWriter(temporary, bigtiff=True) as tiff:
        for downsample in downsamples:
            shape = height_px // downsample, width_px // downsample
            corners = itertools.product(*(range(0, side, STORED_TILE_PX) for side in shape))
            tiff.write(
                (paint(downsample, x_px, y_px) for y_px, x_px in corners),
                shape=(*shape, 3),
                dtype="uint8",
                tile=(STORED_TILE_PX, STORED_TILE_PX),
                photometric="rgb",
                compression="jpeg",
                compressionargs={"level": quality, "outcolorspace": "rgb" if rgb_jpeg else "ycbcr"},
                description=description,
                metadata=None,
            )
            if downsample == 1:  # In an SVS file, the second image is an untiled thumbnail.
                thumbnail = resize(paint(downsamples[-1], 0, 0), 32, 32)
                tiff.write(thumbnail, description=description, metadata=None)


def write_image(path: Path, image: Rgb, *, mpp: float | None, **options: Any) -> None:
    """Write an image that fits in memory as a pyramid."""
    levels = {1: image}

    def paint(downsample: int, x_px: int, y_px: int) -> Rgb:
        if downsample not in levels:
            height_px, width_px = (side // downsample for side in image.shape[:2])
            whole_pixels = image[: height_px * downsample, : width_px * downsample]
            levels[downsample] = resize(whole_pixels, width_px, height_px)
        tile = levels[downsample][y_px : y_px + STORED_TILE_PX, x_px : x_px + STORED_TILE_PX]
        below, right = (STORED_TILE_PX - side for side in tile.shape[:2])
        return np.pad(tile, ((0, below), (0, right), (0, 0)), mode="edge")

    write_pyramid(
        path, paint, width_px=image.shape[1], height_px=image.shape[0], mpp=mpp, **options
    )
