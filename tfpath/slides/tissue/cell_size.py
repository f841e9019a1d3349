"""How large a fat cell is in a picture. Every other length in the tissue map follows from it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.source import Mask
from tfpath.slides.tissue.masks import Pieces, distance_inside, grow

TYPICAL_RADIUS_UM = 40
POSSIBLE_RADIUS_UM = (12, 100)
MIN_RADIUS_PX = 3.0
# Fat is foam: at least this many clear discs of like size, covering this much of their area.
MIN_CELLS = 4
MIN_COVER = 0.3
MIN_FOAM_CELLS = 9
# Foam counts if it is this large a share of all that is stained or lined.
MIN_FOAM_SHARE = 0.02
# Grain is the change from a pixel to its neighbour, over that to a pixel four away. It is about
# 0.38 in a close-up and over 0.6 in the overview of a whole slide. These sizes go with it.
GRAIN = (0.42, 0.52, 0.62)
GRAIN_RADIUS_PX = (45, 14, 4)
# A soft photograph has a close-up's grain. But a section that is whole is seldom smaller than this.
SMALL_SECTION_UM = 3000
MAX_WHOLE_EDGE_SHARE, MAX_DUST_SHARE = 0.05, 0.02


def cell_radius_px(marked: Mask, absorbed: NDArray, stained: Mask, mpp: float | None) -> float:
    """Measure the fat cells, or, if none can be seen, estimate the size that they would have."""
    lowest_px, highest_px = MIN_RADIUS_PX, min(marked.shape) / 6
    if mpp is not None:
        lowest_px = max(lowest_px, POSSIBLE_RADIUS_UM[0] / mpp)
        highest_px = min(highest_px, POSSIBLE_RADIUS_UM[1] / mpp)
    if measured_px := _foam_radius_px(marked, lowest_px, highest_px):
        return measured_px
    if mpp is not None:
        return max(TYPICAL_RADIUS_UM / mpp, MIN_RADIUS_PX)
    radius_px = float(np.interp(_grain(absorbed, stained), GRAIN, GRAIN_RADIUS_PX))
    edges = np.concatenate([*stained[[0, -1]], *stained.T[[0, -1]]])
    if edges.mean() > MAX_WHOLE_EDGE_SHARE or stained.mean() < MAX_DUST_SHARE:
        return radius_px
    side_px = np.count_nonzero(stained) ** 0.5
    return min(radius_px, max(side_px * TYPICAL_RADIUS_UM / SMALL_SECTION_UM, GRAIN_RADIUS_PX[-1]))


def _foam_radius_px(marked: Mask, lowest_px: float, highest_px: float) -> float | None:
    # The spaces between specks of dust look like foam too, so only long pieces are walls.
    pieces = Pieces(grow(marked, 1))
    walls = marked & pieces.select(pieces.length_px > max(marked.shape) / 25)
    distance_px = distance_inside(~walls)
    best_area_px, best_radius_px = MIN_FOAM_SHARE * int(np.count_nonzero(marked)), None
    radius_px = lowest_px
    while radius_px <= highest_px:
        radii_px = _packed_discs(distance_px, radius_px)
        area_px = np.pi * float(np.sum(radii_px**2))
        if len(radii_px) >= MIN_FOAM_CELLS and area_px > best_area_px:
            best_area_px, best_radius_px = area_px, float(np.average(radii_px, weights=radii_px**2))
        radius_px *= 1.4
    return best_radius_px


def _packed_discs(distance_px: NDArray, radius_px: float) -> NDArray:
    """Return the radii of the clear discs, from `radius_px` to 2.5 times that, that lie in foam."""
    step_px = round(radius_px / 2)
    sampled_px = np.ascontiguousarray(distance_px[::step_px, ::step_px])
    # Equal neighbours along a straight gap must not all count as centres.
    ranked = sampled_px + np.random.default_rng(0).random(sampled_px.shape, np.float32) / 100
    is_centre = ranked == cv2.dilate(ranked, np.ones((7, 7), np.uint8))
    is_centre &= (sampled_px >= radius_px) & (sampled_px < 2.5 * radius_px)
    window = (2 * round(4.5 * radius_px / step_px) + 1,) * 2
    count = cv2.boxFilter(
        is_centre.astype(np.float32), -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    cover = cv2.blur(np.where(is_centre, sampled_px, 0) ** 2, window) * (np.pi / step_px**2)
    return sampled_px[is_centre & (count >= MIN_CELLS) & (cover > MIN_COVER)]


def _grain(absorbed: NDArray, stained: Mask) -> float:
    rows, inside = absorbed[::4].astype(np.int16), stained[::4]
    both = inside[:, 4:] & inside[:, :-4]
    near = np.abs(rows[:, 1:-3] - rows[:, :-4])[both].sum()
    far = np.abs(rows[:, 4:] - rows[:, :-4])[both].sum()
    return float(near / far) if far else GRAIN[-1]
