"""Pen marks, cover-slip edges and dirt: colours that haematoxylin and eosin cannot make.

Both stains absorb green most. Blue and green pens absorb red most, black pens and dirt absorb
all colours alike, and red pens pass hardly any blue.
"""

import math

import cv2
import numpy as np

from tfpath.slides.source import WHITE, Mask, Rgb
from tfpath.slides.tissue.masks import Pieces, grow, keep_wide, rescale

OPTICAL_DENSITY = -np.log10(np.maximum(np.arange(256), 4) / WHITE).astype(np.float32)
# Marks are large, so a picture of at most this length shows them.
LONG_SIDE_PX = 1100
# Shorter spots are nuclei, red cells or dust. Dust on glass is too small to be a section.
MIN_MARK_FRAME_SHARE = 0.015
# How far a mark extends from its unmistakable core, through colours that tissue can also have.
FADE_PX, SHADOW_PX = 5, 25


def find_ink(balanced: Rgb) -> Mask:
    """Find marks in a picture whose glass is white."""
    shape = balanced.shape[:2]
    step_px = math.ceil(max(shape) / LONG_SIDE_PX)
    size = [math.ceil(side / step_px) for side in shape[::-1]]
    small = cv2.blur(cv2.resize(balanced, size, interpolation=cv2.INTER_AREA), (3, 3))
    red, green, blue = cv2.split(cv2.LUT(small, OPTICAL_DENSITY))
    least = np.minimum(red, blue)

    cool = red > 1.25 * green + 0.03
    navy = (green > 0.55) & (red > green) & (blue < 0.4 * green)
    grey = (green > 0.12) & (least > 0.86 * green)
    black = (least > 0.8) | (least > 0.55) & (blue > 0.75 * green)
    scarlet = (green > 0.9) & (blue > 0.8 * green) & (red < 0.3 * green)
    core = keep_wide(cool | navy | grey | black | scarlet, 1)
    pieces = Pieces(grow(core, 2))
    core &= pieces.select(pieces.length_px > 4 + MIN_MARK_FRAME_SHARE * max(size))
    if not core.any():
        return np.zeros(shape, bool)

    over_tissue = keep_wide((least > 0.5) | (green > 0.7) & (blue > 0.68 * green), 1)
    faded = (red > 0.95 * green + 0.01) & grow(core, FADE_PX)
    shadow = keep_wide((green > 0.02) & (least > 0.72 * green), 2)
    pieces = Pieces(core | over_tissue | faded | shadow & grow(core & grey, SHADOW_PX))
    marks = pieces.select(pieces.touched_by(core) > 0)
    # A mark's edge is blended with what lies beneath it.
    return rescale(grow(marks, 1.5), shape)
