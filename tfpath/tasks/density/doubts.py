"""Faults of a picture that make its density doubtful."""

import math

import cv2
import numpy as np

from tfpath.slides.source import resize
from tfpath.slides.tissue import Region, TissueMap
from tfpath.slides.tissue.masks import grow, rescale, shrink

# A section that merely touches the edge is whole. This is in square roots of the tissue's area.
MIN_CUT_LENGTH = 0.1
EDGE_PX = 2
SHARPNESS_SIDE_PX = 1000
# A part of a section is a close-up, which is smoother even when it is sharp.
MIN_SHARPNESS, MIN_CLOSE_UP_SHARPNESS = 0.4, 0.32


def doubts(tissue: TissueMap) -> list[str]:
    is_cut = _is_cut(tissue)
    least = MIN_CLOSE_UP_SHARPNESS if is_cut else MIN_SHARPNESS
    reasons = {
        "the frame cuts the section, so only part of it was measured": is_cut,
        "the picture is blurred, which hides the fat": sharpness(tissue) < least,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _is_cut(tissue: TissueMap) -> bool:
    found = tissue.tissue
    unseen = np.zeros_like(found) if tissue.ring is None else tissue.ring
    near = grow(np.pad(unseen, 1, constant_values=True), EDGE_PX)[1:-1, 1:-1]
    cut_px = int(np.count_nonzero(found & near)) / EDGE_PX
    return cut_px > MIN_CUT_LENGTH * math.sqrt(np.count_nonzero(found))


def sharpness(tissue: TissueMap) -> float:
    """Return the change over one pixel against that over four, in the smoothest direction.

    It falls to 0.25 with any blur, whatever the stain, the light or the magnification.
    """
    green = np.ascontiguousarray(tissue.overview[..., 1])
    scale = min(SHARPNESS_SIDE_PX / max(green.shape), 1)
    green = resize(green, *(max(round(scale * side), 1) for side in green.shape[::-1]))
    inside = shrink(rescale(tissue.regions == Region.FIBROGLANDULAR, green.shape), 1)
    inside |= rescale(tissue.regions == Region.FAT, green.shape)
    if min(green.shape) <= 8:
        return 1.0

    def change(step_y: int, step_x: int) -> float:
        shifted = np.roll(green, (step_y, step_x), axis=(0, 1))
        squares = np.square(
            cv2.absdiff(green, shifted)[4:-4, 4:-4][inside[4:-4, 4:-4]], dtype=float
        )
        return math.sqrt(squares.sum()) + 1

    return min(change(y, x) / change(4 * y, 4 * x) for y, x in ((0, 1), (1, 0), (1, 1), (1, -1)))
