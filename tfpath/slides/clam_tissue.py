"""CLAM's tissue finder (Lu et al., 2021), which the grading paper used."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from tfpath.slides.overview import read_overview
from tfpath.slides.slide import Slide

MAX_DOWNSAMPLE = 64
AREA_UNIT_PX = 512
# A file without a coarse level is reduced to this, so that memory stays bounded.
MAX_PIXELS = 40_000_000


class Preset(NamedTuple):
    """Areas are in squares of `AREA_UNIT_PX` level-0 pixels."""

    min_saturation: int
    median_px: int
    closing_px: int
    min_tissue_area: float
    min_hole_area: float
    max_holes: int


PRESETS = {
    "clam": Preset(8, 7, 4, 100, 16, 8),
    "clam-tcga": Preset(8, 7, 4, 16, 4, 8),
    "clam-biopsy": Preset(15, 11, 2, 1, 1, 2),
}


def clam_corners(slide: Slide, preset: Preset, width_px: int, height_px: int) -> NDArray[np.int64]:
    """Return the level-0 corners of the tiles that CLAM would keep, row by row."""
    sides = np.array([width_px, height_px])
    found = [np.empty((0, 2), np.int64)]
    for outline, holes in _outlines(slide, preset):
        left, top, right, bottom = map(int, outline.bounds)
        grid = np.mgrid[left : right + 1 : width_px, top : bottom + 1 : height_px]
        corners = grid.reshape(2, -1).T
        centres = corners + sides // 2
        probes = centres + sides // 4 * np.array([[[1, 1]], [[1, -1]], [[-1, 1]], [[-1, -1]]])
        kept = shapely.intersects_xy(outline, probes[..., 0], probes[..., 1]).any(axis=0)
        for hole in holes:
            kept &= ~shapely.contains_xy(hole, *centres.T)
        found.append(corners[kept])
    return np.unique(np.concatenate(found)[:, ::-1], axis=0)[:, ::-1]


def _outlines(slide: Slide, preset: Preset) -> list[tuple[shapely.Polygon, list[shapely.Polygon]]]:
    # A level's downsample is a ratio of rounded sides, so 64 may be stated as 64.02.
    downsample = max(
        *(of.downsample for of in slide.levels if of.downsample <= 1.01 * MAX_DOWNSAMPLE),
        math.sqrt(slide.width_px * slide.height_px / MAX_PIXELS),
    )
    image = read_overview(slide, downsample=downsample).pixels
    saturation = cv2.medianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2HSV)[..., 1], preset.median_px)
    square = np.ones((preset.closing_px,) * 2, np.uint8)
    mask = (saturation > preset.min_saturation).view(np.uint8)
    contours, hierarchy = cv2.findContours(
        cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE
    )
    if not contours:
        return []
    scale = np.divide((slide.width_px, slide.height_px), image.shape[1::-1])
    unit = max(int(AREA_UNIT_PX**2 / scale.prod()), 1)
    areas, parents = np.array(list(map(cv2.contourArea, contours))) / unit, hierarchy[0, :, 3]

    def polygon(index: int) -> shapely.Polygon:
        return shapely.Polygon((contours[index][:, 0] * scale).astype(int))

    outlines = []
    for outer in np.flatnonzero((parents < 0) & (areas > preset.min_tissue_area)).tolist():
        holes = sorted(np.flatnonzero(parents == outer).tolist(), key=lambda hole: -areas[hole])
        if areas[outer] - areas[holes].sum() > preset.min_tissue_area:
            kept = [
                hole for hole in holes[: preset.max_holes] if areas[hole] > preset.min_hole_area
            ]
            outlines.append((polygon(outer), list(map(polygon, kept))))
    return outlines
