"""Pixels that are already in memory, as a slide's source."""

from tfpath.slides.resolution import Resolution
from tfpath.slides.source import Level, Patch, Rgb, Source


class ArraySource(Source):
    vendor = reader = "array"

    def __init__(self, pixels: Rgb, resolution: Resolution | None) -> None:
        self._pixels = pixels
        self.resolution = resolution
        height_px, width_px = pixels.shape[:2]
        self.levels = [Level(width_px, height_px, 1, width_px, height_px)]

    def read_chunk(self, level: int, column: int, row: int, reduction: int) -> Patch:
        return Patch(self._pixels).reduced(reduction)

    def close(self) -> None:
        pass
