"""Vendor formats, read through OpenSlide in large blocks."""

import itertools
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import openslide

from tfpath.slides.resolution import number, objective_resolution, stated_resolution
from tfpath.slides.source import Level, Patch, Rgb, Source, check_size, to_rgb8

BLOCK_PX = 1024
# A block that fails is read again in pieces, so one corrupt tile costs little more than itself.
PIECE_PX = 256


class OpenSlideSource(Source):
    reader = "openslide"

    def __init__(self, path: Path) -> None:
        self._links = ExitStack()
        self._path = self._with_lower_suffix(path) if path.suffix == ".MRXS" else path
        self._handle = openslide.OpenSlide(self._path)
        check_size(path, *self._handle.dimensions, tiled=True)
        properties = dict(self._handle.properties)
        self.vendor = properties[openslide.PROPERTY_NAME_VENDOR]
        self.resolution = stated_resolution(
            number(properties.get(openslide.PROPERTY_NAME_MPP_X)),
            number(properties.get(openslide.PROPERTY_NAME_MPP_Y)),
        ) or objective_resolution(number(properties.get(openslide.PROPERTY_NAME_OBJECTIVE_POWER)))
        self.bounds_offset_px = (
            int(properties.get(openslide.PROPERTY_NAME_BOUNDS_X, 0)),
            int(properties.get(openslide.PROPERTY_NAME_BOUNDS_Y, 0)),
        )
        if profile := self._handle.color_profile:
            self.icc_profile = profile.tobytes()
        self.levels = [
            Level(width_px, height_px, downsample, BLOCK_PX, BLOCK_PX)
            for (width_px, height_px), downsample in zip(
                self._handle.level_dimensions, self._handle.level_downsamples, strict=True
            )
        ]

    def read_chunk(self, level: int, column: int, row: int, reduction: int) -> Patch:
        x_px, y_px = column * BLOCK_PX, row * BLOCK_PX
        pixels = self._read_square(self._handle, level, x_px, y_px, BLOCK_PX)
        patch = self._salvage(level, x_px, y_px) if pixels is None else Patch(pixels)
        return patch.reduced(reduction)

    def close(self) -> None:
        self._handle.close()
        self._links.close()

    def _with_lower_suffix(self, path: Path) -> Path:
        """OpenSlide knows an MRXS slide only by a suffix in lower case."""
        if path.with_suffix(".mrxs").exists():
            return path.with_suffix(".mrxs")
        folder = Path(self._links.enter_context(tempfile.TemporaryDirectory()))
        (folder / "slide").symlink_to(path.absolute().with_suffix(""))
        (folder / "slide.mrxs").symlink_to(path.absolute())
        return folder / "slide.mrxs"

    def _read_square(
        self, handle: openslide.OpenSlide, level: int, x_px: int, y_px: int, side_px: int
    ) -> Rgb | None:
        downsample = self.levels[level].downsample
        corner = round(x_px * downsample), round(y_px * downsample)
        try:
            return to_rgb8(np.asarray(handle.read_region(corner, level, (side_px, side_px))))
        except openslide.OpenSlideError:
            return None

    def _salvage(self, level: int, x_px: int, y_px: int) -> Patch:
        pixels = Patch.blank(BLOCK_PX, BLOCK_PX).pixels
        damaged = np.zeros((BLOCK_PX, BLOCK_PX), bool)
        # A handle fails for good after one error, in every thread that shares it.
        handle = openslide.OpenSlide(self._path)
        for top, left in itertools.product(range(0, BLOCK_PX, PIECE_PX), repeat=2):
            piece = self._read_square(handle, level, x_px + left, y_px + top, PIECE_PX)
            where = np.s_[top : top + PIECE_PX, left : left + PIECE_PX]
            if piece is None:
                damaged[where] = True
                handle = openslide.OpenSlide(self._path)
            else:
                pixels[where] = piece
        self._handle = handle
        return Patch(pixels, damaged if damaged.any() else None)
