"""The part of a slide that a user's outlines keep."""

import re
from pathlib import Path

import cv2
import numpy as np
import shapely

from tfpath.errors import SlideError
from tfpath.slides.outlines import read_outlines
from tfpath.slides.source import Mask

LEAVE_OUT = re.compile(r"ignore|exclu|art[ei]fact|leave.?out|\bomit|\bremove", re.IGNORECASE)
SUBPIXEL_BITS = 6


def read_roi(
    path: Path, slide_px: tuple[int, int], bounds_offset_px: tuple[int, int]
) -> shapely.Geometry:
    """Join the areas to keep, by default the whole slide, and remove those to leave out."""
    drawn = [of for of in read_outlines(path, bounds_offset_px, regions=True) if of.shape.area]
    if not drawn:
        raise SlideError(f"{path}: outlines no area. Draw the regions to keep or to leave out.")
    frame = shapely.box(0, 0, *slide_px)
    if not shapely.intersects(frame, [of.shape for of in drawn]).any():
        raise SlideError(
            f"{path}: its outlines lie outside the slide's {slide_px[0]:,} × {slide_px[1]:,} px. "
            "Check that they were drawn on this slide."
        )
    kept, left_out = (
        [shape for shape, name in drawn if bool(LEAVE_OUT.search(name or "")) == is_left_out]
        for is_left_out in (False, True)
    )
    region = (shapely.union_all(kept or [frame]) & frame) - shapely.union_all(left_out)
    shapely.prepare(region)
    return region


def roi_mask(region: shapely.Geometry, slide_px: tuple[int, int], shape: tuple[int, ...]) -> Mask:
    """Draw a region on a picture that spans the slide."""
    scale, mask = np.divide(shape[1::-1], slide_px), np.zeros(shape[:2], np.uint8)
    # OpenCV fills the rim too, so the area gives up half a pixel first.
    inner = shapely.transform(region, lambda points: points * scale - 0.5).buffer(-0.5, 2)
    rings = [
        (shapely.get_coordinates(ring) * 2**SUBPIXEL_BITS).round().astype(np.int32)
        for ring in shapely.get_rings(shapely.get_parts(inner))
    ]
    cv2.fillPoly(mask, rings, 1, shift=SUBPIXEL_BITS)
    return mask.view(bool)
