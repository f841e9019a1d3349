"""Painting each tile by the attention that the model gave it."""

import numpy as np
from numpy.typing import NDArray

from tfpath.report.pictures import HEAT_OPACITY, PICTURE_PX, blend, heat_colours
from tfpath.slides.source import WHITE, Rgb


def over_slide(
    picture: Rgb,
    slide_px: tuple[int, int],
    coords: NDArray,
    sides_px: tuple[int, int],
    attention: NDArray,
) -> Rgb:
    scale = np.divide(picture.shape[1::-1], slide_px)
    return _paint(picture, coords * scale, np.array(sides_px) * scale, attention, HEAT_OPACITY)


def on_blank(coords: NDArray, sides_px: tuple[int, int] | None, attention: NDArray) -> Rgb:
    """Draw a feature file's tiles alone. Other tools' files do not say how large they are."""
    corners = coords - coords.min(axis=0)
    if sides_px is None:
        steps = np.abs(np.diff(corners, axis=0)).max(axis=1)
        sides = np.full(2, np.median(steps[steps > 0]) if steps.any() else 1)
    else:
        sides = np.array(sides_px)
    extent = corners.max(axis=0) + sides
    scale = PICTURE_PX / extent.max()
    blank = np.full((*np.ceil(extent * scale).astype(int)[::-1], 3), WHITE, np.uint8)
    return _paint(blank, corners * scale, sides * scale, attention, 1)


def _paint(
    picture: Rgb, corners_px: NDArray, sides_px: NDArray, attention: NDArray, opacity: float
) -> Rgb:
    # Ranks, because a few tiles usually hold nearly all the attention.
    ordered = np.sort(attention)
    ranks = np.searchsorted(ordered, attention, "left") + np.searchsorted(
        ordered, attention, "right"
    )
    levels = 255 * ranks / (2 * len(attention))
    total, count = np.zeros((2, *picture.shape[:2]), np.float32)
    starts = np.rint(corners_px).astype(int)
    stops = np.maximum(np.rint(corners_px + sides_px).astype(int), starts + 1)
    for (left, top), (right, bottom), level in zip(starts, stops, levels, strict=True):
        total[top:bottom, left:right] += level
        count[top:bottom, left:right] += 1
    colours = heat_colours((total / np.maximum(count, 1)).astype(np.uint8))
    return blend(picture, colours, count > 0, opacity)
