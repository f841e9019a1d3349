"""The whole slide in a few megapixels, built piece by piece in bounded memory."""

import itertools
import math

import numpy as np

from tfpath.errors import SlideError
from tfpath.parallel import map_in_order
from tfpath.slides.slide import Slide
from tfpath.slides.source import Patch, resize

# About 10 µm/px for a full glass slide, where a fat cell is still several pixels wide.
OVERVIEW_PIXELS = 5_000_000
PIECE_PX = 1024
MAX_DAMAGED_SHARE = 0.05


def read_overview(
    slide: Slide, *, downsample: float | None = None, workers: int | None = None
) -> Patch:
    """Return a picture that spans exactly the slide. Its size depends on no resolution."""
    if downsample is None:
        downsample = max(math.sqrt(slide.width_px * slide.height_px / OVERVIEW_PIXELS), 1)
        # A phone's 12 megapixels then decode at half scale, in a quarter of the memory.
        downsample = 2 if 1.5 < downsample < 2 else downsample
    plane = slide.plane(downsample)
    columns = _pieces(slide.width_px, downsample, plane.downsample, plane.width_px)
    rows = _pieces(slide.height_px, downsample, plane.downsample, plane.height_px)
    pixels = np.empty((rows[-1][1].stop, columns[-1][1].stop, 3), np.uint8)
    damaged = np.zeros(pixels.shape[:2], bool)

    def paint(piece: tuple[tuple[range, slice], tuple[range, slice]]) -> None:
        (from_rows, to_rows), (from_columns, to_columns) = piece
        patch = plane.read(from_columns.start, from_rows.start, len(from_columns), len(from_rows))
        height_px, width_px = damaged[to_rows, to_columns].shape
        pixels[to_rows, to_columns] = resize(patch.pixels, width_px, height_px)
        if patch.damaged is not None:
            damaged[to_rows, to_columns] = resize(patch.damaged.view(np.uint8), width_px, height_px)

    list(map_in_order(paint, itertools.product(rows, columns), workers))
    check_damage(slide, float(damaged.mean()), "its area")
    return Patch(pixels, damaged if damaged.any() else None)


def check_damage(slide: Slide, damaged_share: float, of_what: str) -> None:
    if damaged_share > MAX_DAMAGED_SHARE:
        raise SlideError(
            f"{slide.path}: {damaged_share:.0%} of {of_what} cannot be decoded, and the limit is "
            f"{MAX_DAMAGED_SHARE:.0%}. Copy or scan it again."
        )


def _pieces(
    side_px: int, downsample: float, plane_downsample: float, plane_side_px: int
) -> list[tuple[range, slice]]:
    """Along one axis: each piece's span in the plane, and in the overview."""
    from_px = max(min(round(side_px / plane_downsample), plane_side_px), 1)
    to_px = max(round(side_px / downsample), 1)
    cuts = [*range(0, from_px, PIECE_PX), from_px]
    pieces = [
        (range(low, high), slice(round(low * to_px / from_px), round(high * to_px / from_px)))
        for low, high in itertools.pairwise(cuts)
    ]
    return [piece for piece in pieces if piece[1].stop > piece[1].start]
