"""A slide's regions and sections, at the size of its overview."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.overview import read_overview
from tfpath.slides.photograph import as_scanned
from tfpath.slides.slide import Slide
from tfpath.slides.source import Mask, Patch, Rgb, not_brightfield
from tfpath.slides.tissue.glass import BLACK_LEVEL
from tfpath.slides.tissue.masks import Pieces
from tfpath.slides.tissue.regions import Classified, Region, classify

UM2_PER_MM2 = 1e6
# Smaller pieces are dust and debris. This is 0.008 mm²; a default tile covers 0.0125 mm².
MIN_SECTION_CELL_RADII2 = 5
MIN_SECTION_PX = 100
# A few specks are enough to enclose some clear space, so fat counts for less towards that size.
FAT_WEIGHT = 0.15
# In a close-up, a piece that fills this much of the frame is tissue however small it is.
ALWAYS_SECTION_FRAME_SHARE = 0.1
MIN_STAIN_COLOUR_SHARE = 0.005
DARK_FIELD_LEVEL, GAP_LEVEL = 60, 100


@dataclass(frozen=True, eq=False)
class TissueMap:
    """Arrays of one shape that span the whole slide.

    `regions` holds `Region` values. `sections` numbers the separate pieces of tissue from 1,
    largest first, and is 0 elsewhere. `pixel_mm2` is None if the slide has no resolution.
    `ring` is the dark surround of a photograph taken through an eyepiece.
    """

    overview: Rgb
    regions: NDArray[np.uint8]
    sections: NDArray[np.int32]
    section_count: int
    pixel_mm2: float | None
    damaged_share: float
    ring: Mask | None = None

    @property
    def tissue(self) -> Mask:
        return self.sections > 0

    @property
    def tissue_mm2(self) -> float | None:
        return self.area_mm2(int(np.count_nonzero(self.sections)))

    def area_mm2(self, area_px: float) -> float | None:
        return None if self.pixel_mm2 is None else float(area_px * self.pixel_mm2)

    def section_areas_px(self, region: Region) -> NDArray[np.int64]:
        """Count one region's pixels in each section."""
        return np.bincount(self.sections[self.regions == region], minlength=self.section_count + 1)[
            1:
        ]


def map_tissue(slide: Slide, *, workers: int | None = None) -> TissueMap:
    """Find the tissue on a slide. Needs neither a model nor a resolution."""
    overview = read_overview(slide, workers=workers)
    pixels, ring, gain = as_scanned(slide, overview.pixels)
    check_brightfield(slide, pixels)
    height_px, width_px = overview.pixels.shape[:2]
    # Pyramid levels round their sides, so the scale comes from the whole frame.
    downsample = math.sqrt(slide.width_px * slide.height_px / (width_px * height_px))
    mpp = None if slide.mpp is None else slide.mpp * downsample
    pixel_mm2 = None if mpp is None else mpp**2 / UM2_PER_MM2
    unreadable = [mask for mask in (overview.damaged, ring) if mask is not None]
    classified = classify(
        Patch(pixels, np.any(unreadable, axis=0) if unreadable else None), mpp, gain
    )
    sections, section_count = _number_sections(classified, slide.roi_mask(pixels.shape))
    regions = (sections > 0).view(np.uint8) * (
        Region.FIBROGLANDULAR.value - classified.fat.view(np.uint8)
    )
    regions[classified.ink] = Region.INK
    damaged_share = 0.0 if overview.damaged is None else float(overview.damaged.mean())
    return TissueMap(
        overview.pixels, regions, sections, section_count, pixel_mm2, damaged_share, ring
    )


def _number_sections(classified: Classified, roi: Mask | None) -> tuple[NDArray[np.int32], int]:
    tissue = classified.fat | classified.fibroglandular
    # A pen line across a section does not cut it in two, but one that circles two does join
    # them; so only ink with tissue on both sides is a bridge.
    bridges = classified.ink
    if bridges.any():
        side_px = 2 * (max(tissue.shape) // 40) + 1
        closed = cv2.morphologyEx(
            tissue.view(np.uint8), cv2.MORPH_CLOSE, np.ones((side_px, side_px), np.uint8)
        )
        bridges = bridges & closed.view(bool)
    pieces = Pieces(tissue | bridges)
    area_px = pieces.touched_by(tissue)
    weight_px = area_px - (1 - FAT_WEIGHT) * pieces.touched_by(classified.fat)
    smallest_px = max(MIN_SECTION_CELL_RADII2 * classified.cell_radius_px**2, MIN_SECTION_PX)
    large = (weight_px >= smallest_px) | (area_px > ALWAYS_SECTION_FRAME_SHARE * tissue.size)
    stained = pieces.touched_by(classified.has_stain_colour) > MIN_STAIN_COLOUR_SHARE * area_px
    if roi is not None:  # Only now, as a small part of a section is no speck of dust.
        tissue &= roi
        area_px = pieces.touched_by(tissue)
    area_px *= large & stained
    count = int(np.count_nonzero(area_px))
    numbers = np.zeros(pieces.count, np.int32)
    numbers[np.argsort(-area_px, kind="stable")[:count]] = np.arange(1, count + 1)
    return numbers[pieces.labels] * tissue, count


def check_brightfield(slide: Slide, pixels: Rgb) -> None:
    """Refuse what is stored as RGB but shows no light passing through a stain."""
    sample = cv2.split(np.ascontiguousarray(pixels[::4, ::4]))
    darkest, lightest = np.minimum.reduce(sample), np.maximum.reduce(sample)
    lit = lightest > BLACK_LEVEL
    # Heavily stained tissue is as dark, but green is its darkest colour, and light shows in gaps.
    is_stained = np.mean(sample[1] == darkest) > 0.9 and np.mean(darkest > GAP_LEVEL) > 0.01
    if lit.any() and np.mean(darkest[lit] > DARK_FIELD_LEVEL) < 0.15 and not is_stained:
        raise not_brightfield(slide.path, "a fluorescence or dark-field image")
    # Blank glass and black padding are grey too, but in a few flat shades.
    shades = np.count_nonzero(np.bincount(darkest.ravel()) > darkest.size / 2000)
    if np.array_equal(darkest, lightest) and shades > 60:
        raise not_brightfield(slide.path, "a greyscale image")
