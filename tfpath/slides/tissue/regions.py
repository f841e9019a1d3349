"""Telling glass, fat and fibroglandular tissue apart.

A fat cell is as white as glass. What differs is that membranes enclose it, so the clear space
in fat is never much wider than one cell, and thin lines cross it.
"""

from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.source import WHITE, Mask, Patch
from tfpath.slides.tissue.cell_size import cell_radius_px
from tfpath.slides.tissue.glass import against_glass, unscanned
from tfpath.slides.tissue.ink import find_ink
from tfpath.slides.tissue.masks import Pieces, fill_narrow, grow, keep_wide, local_share


class Region(IntEnum):
    GLASS = 0
    FAT = 1
    FIBROGLANDULAR = 2
    INK = 3


class Classified(NamedTuple):
    fat: Mask
    fibroglandular: Mask
    ink: Mask
    has_stain_colour: Mask
    cell_radius_px: float


# In grey levels of green absorbed. Stain counts from a share of what this slide's tissue absorbs.
FAINTEST_STAIN, STRONG_STAIN = 16, 40
STAIN_SHARE = 0.3
FAINTEST_MEMBRANE, FAINTEST_SMOOTHED = 3, 1
NOISE_MARGIN, GRAIN_MARGIN = 3.0, 1.15
VISIBLE_GRAIN = 1.2
# JPEG draws faint ripples this far from every strong edge.
RINGING_PX = 3
# In cell radii.
WIDEST_CELL = 2.6
NARROWEST_CELL = 0.2
THICKEST_MEMBRANE = 0.2
VOTING_RADIUS = 1.1
NARROWEST_FAT = 0.7
WIDEST_TEAR = 5
# Clear cells fill about 85 % of pure fat, so its border is where they fill half as much.
MIN_CLEAR_SHARE = 0.43
MIN_MEMBRANE_SHARE = 0.02
# Cells this small blur away, and only the septa around whole lobules of fat stay visible.
UNRESOLVED_RADIUS_PX = 4


def classify(overview: Patch, mpp: float | None, noise_gain: NDArray) -> Classified:
    """Sort an overview's pixels. `mpp`, the overview's own, only bounds the size of fat cells.

    `noise_gain` is a coarse map of how much each part was brightened.
    """
    padding = unscanned(overview.pixels)
    unseen = padding if overview.damaged is None else padding | overview.damaged
    balanced = against_glass(overview.pixels)
    balanced[padding] = WHITE
    ink = find_ink(balanced)
    red, absorbed, blue = cv2.split(cv2.bitwise_not(balanced))
    stained = (absorbed > _stain_threshold(absorbed, ink)) & ~ink
    green = cv2.extractChannel(overview.pixels, 1)
    ridges = _ridges(absorbed, green, stained | unseen, noise_gain)
    marked = stained | (ridges & ~grow(ink, RINGING_PX))
    radius_px = cell_radius_px(marked, absorbed, stained, mpp)

    measurable = ~(ink | unseen)
    enclosed = _enclose(marked, radius_px) & measurable
    clear = _mostly_clear(stained, enclosed, radius_px)
    solid = keep_wide(stained, max(THICKEST_MEMBRANE * radius_px, 1.5))
    fat = _with_membranes(keep_wide(clear, NARROWEST_FAT * radius_px), marked, solid)
    # Clear strips too narrow for fat are clefts if tissue lies on both sides, and glass if not.
    tissue = fill_narrow(fat | solid | (enclosed & ~clear), NARROWEST_FAT * radius_px) & enclosed
    tissue &= ~_inlets(~marked & ~fat, ~tissue & measurable, radius_px)
    if radius_px <= UNRESOLVED_RADIUS_PX:
        fat |= fill_narrow(fat, WIDEST_TEAR * radius_px) & ~tissue & measurable
    fat |= _tears(tissue | fat | ~measurable, fat, radius_px)
    least_colour = round(2 * noise_gain.max()) + absorbed // 6
    has_stain_colour = marked & (cv2.subtract(absorbed, cv2.min(red, blue)) > least_colour)
    return Classified(fat, tissue & ~fat, ink, has_stain_colour, radius_px)


def _stain_threshold(absorbed: NDArray, ink: Mask) -> int:
    sample = absorbed[::4, ::4][~ink[::4, ::4]]
    sample = sample[sample > FAINTEST_STAIN]
    typical = np.median(sample) if sample.size else 0
    return int(np.clip(STAIN_SHARE * typical, FAINTEST_STAIN, STRONG_STAIN))


def _ridges(absorbed: NDArray, green: NDArray, covered: Mask, noise_gain: NDArray) -> Mask:
    """Find thin lines that are darker than both their sides, by more than the noise."""

    def where_quiet(values: NDArray) -> float:
        means = cv2.blur(values, (15, 15))[::8, ::8]
        clear = (means / cv2.resize(noise_gain, means.shape[::-1]))[~covered[::8, ::8]]
        return float(np.percentile(clear, 10)) if clear.size else 0

    # Balancing clips half of a camera's grain, so that is measured on the picture as it came.
    grain = where_quiet(cv2.absdiff(green, cv2.blur(green, (5, 5))))
    if is_grainy := grain * noise_gain.max() > VISIBLE_GRAIN:
        absorbed = cv2.GaussianBlur(absorbed, (3, 3), 0)  # This dims grain more than a line.
    ridges = cv2.morphologyEx(absorbed, cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8))
    before_gain = (
        max(FAINTEST_SMOOTHED / noise_gain.min() + grain / 2, GRAIN_MARGIN * grain)
        if is_grainy
        else FAINTEST_MEMBRANE / noise_gain.min() + NOISE_MARGIN * where_quiet(ridges)
    )
    limits = np.minimum(before_gain * noise_gain, WHITE).astype(np.uint8)
    ringing = cv2.dilate(absorbed, np.ones((13, 13), np.uint8)) // 14
    return cv2.subtract(ridges, ringing) > cv2.resize(limits, ridges.shape[::-1])


def _enclose(marked: Mask, radius_px: float) -> Mask:
    """Join membranes and stain, but not specks, across gaps no wider than a large fat cell."""
    pieces = Pieces(grow(marked, 1))
    longest_speck_px = min(2 * radius_px, max(marked.shape) / 10)
    return fill_narrow(
        marked & pieces.select(pieces.length_px > longest_speck_px), WIDEST_CELL * radius_px
    )


def _mostly_clear(stained: Mask, enclosed: Mask, radius_px: float) -> Mask:
    """Find where clear cells outweigh the rest, so that their membranes count with them."""
    cells = keep_wide(~stained, max(NARROWEST_CELL * radius_px, 1)) & enclosed
    reach_px = VOTING_RADIUS * radius_px
    needed = cv2.convertScaleAbs(local_share(enclosed, reach_px), alpha=MIN_CLEAR_SHARE)
    return enclosed & (local_share(cells, reach_px) > needed)


def _with_membranes(clear: Mask, marked: Mask, solid: Mask) -> Mask:
    """Keep the clear areas that thin lines cross. Duct lumens and gaps in the section have none."""
    pieces = Pieces(clear)
    membrane_px = pieces.touched_by(marked & ~grow(solid, RINGING_PX))
    return pieces.select(membrane_px > MIN_MEMBRANE_SHARE * pieces.area_px)


def _inlets(empty: Mask, glass: Mask, radius_px: float) -> Mask:
    """Find the bays and clefts that open onto glass, which enclosing the tissue filled in."""
    pieces = Pieces(keep_wide(empty, max(NARROWEST_CELL * radius_px, 1.5)))
    return pieces.select(pieces.touched_by(glass) > 0)


def _tears(filled: Mask, fat: Mask, radius_px: float) -> Mask:
    """Find holes with fat nearly all around: cells whose membranes tore or are too faint."""
    holes = Pieces(~filled, connectivity=4)
    rim_px = holes.touched_by(grow(filled, 1) & ~filled)
    fat_rim_px = holes.touched_by(grow(fat, 1) & ~filled)
    small = holes.area_px < np.pi * (WIDEST_TEAR * radius_px) ** 2
    return holes.select(small & (fat_rim_px > 0.75 * rim_px) & ~holes.at_frame())
