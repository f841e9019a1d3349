"""A slide at one decoded scale, assembled from chunks that are each decoded once."""

import functools
import math
from collections.abc import Callable

import numpy as np

from tfpath.slides.source import REDUCTIONS, Patch, Rgb, Source

# A level this much coarser than asked for still serves, so that a 0.26 µm/px scan is
# decoded at half scale just as a 0.25 µm/px one is.
SCALE_TOLERANCE = 1.06
CHUNK_CACHE_BYTES = 192 << 20
# Threads finish slightly out of order.
SPARE_CHUNKS = 16


def choose_scale(source: Source, downsample: float) -> tuple[int, int]:
    """Return the level and reduction that reach `downsample` with the least decoding."""
    limit = max(downsample * SCALE_TOLERANCE, 1)
    index = max(i for i, level in enumerate(source.levels) if i == 0 or level.downsample <= limit)
    level = source.levels[index]
    usable = [r for r in REDUCTIONS if level.downsample * r <= limit and level.can_reduce(r)]
    return index, max(usable, default=1)


class Plane:
    """Reads rectangles, in this plane's own pixels, from any thread.

    It keeps the chunks under one band `band_height_px` level-0 pixels high, so a caller that
    goes row by row never decodes one twice.
    """

    def __init__(
        self,
        source: Source,
        downsample: float,
        band_height_px: float,
        recolour: Callable[[Rgb], Rgb] | None = None,
    ) -> None:
        self._recolour = recolour
        index, reduction = choose_scale(source, downsample)
        level = source.levels[index]
        self.downsample = level.downsample * reduction
        self.width_px = math.ceil(level.width_px / reduction)
        self.height_px = math.ceil(level.height_px / reduction)
        self._chunk_width_px = math.ceil(level.chunk_width_px / reduction)
        self._chunk_height_px = math.ceil(level.chunk_height_px / reduction)
        chunk_rows = math.ceil(band_height_px / self.downsample / self._chunk_height_px) + 1
        wanted = chunk_rows * math.ceil(self.width_px / self._chunk_width_px) + SPARE_CHUNKS
        affordable = CHUNK_CACHE_BYTES // (3 * self._chunk_width_px * self._chunk_height_px)
        self._chunk = functools.lru_cache(max(min(wanted, affordable), 4))(
            lambda column, row: source.read_chunk(index, column, row, reduction)
        )

    def read(self, x_px: int, y_px: int, width_px: int, height_px: int) -> Patch:
        """Read a rectangle. Whatever lies outside the slide is white."""
        pixels, damaged = Patch.blank(width_px, height_px)
        columns = _spans(x_px, width_px, self._chunk_width_px, self.width_px)
        for row, from_rows, to_rows in _spans(
            y_px, height_px, self._chunk_height_px, self.height_px
        ):
            for column, from_columns, to_columns in columns:
                chunk = self._chunk(column, row)
                part = chunk.pixels[from_rows, from_columns]
                # Decoders differ on whether a reduced edge is rounded up or down.
                pixels[to_rows, to_columns][: part.shape[0], : part.shape[1]] = part
                if chunk.damaged is not None and chunk.damaged[from_rows, from_columns].any():
                    damaged = np.zeros((height_px, width_px), bool) if damaged is None else damaged
                    damaged[to_rows, to_columns] = chunk.damaged[from_rows, from_columns]
        return Patch(self._recolour(pixels) if self._recolour else pixels, damaged)


def _spans(start: int, length: int, chunk: int, limit: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: each chunk's index, the part of it to take, and where that goes."""
    first, stop = max(start, 0), min(start + length, limit)
    spans = []
    for index in range(first // chunk, math.ceil(stop / chunk) if stop > first else 0):
        origin = index * chunk
        low, high = max(first, origin), min(stop, origin + chunk)
        spans.append((index, slice(low - origin, high - origin), slice(low - start, high - start)))
    return spans
