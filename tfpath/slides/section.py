"""A whole section as one small picture, which is what the density models see."""

import math
from pathlib import Path

import cv2
import numpy as np

from tfpath.slides.overview import read_overview
from tfpath.slides.photograph import as_scanned
from tfpath.slides.slide import Reading, Slide
from tfpath.slides.source import WHITE, Rgb
from tfpath.slides.tissue.glass import against_glass, unscanned
from tfpath.slides.tissue.tissue_map import check_brightfield

# The glass is found at this many times the final side, where fat still differs from it.
OVERSAMPLING = 3


def read_section(slide: Slide, side_px: int, workers: int | None = None) -> Rgb:
    """Squeeze the whole frame into a square, on white glass. Cropping could change its class."""
    wanted = math.sqrt(slide.width_px * slide.height_px) / (OVERSAMPLING * side_px)
    downsample = 2 ** max(round(math.log2(wanted)), 0)  # JPEG decodes straight to these scales.
    pixels = read_overview(slide, downsample=downsample, workers=workers).pixels
    pixels = as_scanned(slide, pixels).pixels
    check_brightfield(slide, pixels)
    balanced = against_glass(pixels)
    balanced[unscanned(pixels)] = WHITE
    if (kept := slide.roi_mask(pixels.shape)) is not None:
        balanced[~kept] = WHITE
    return np.asarray(cv2.resize(balanced, (side_px,) * 2, interpolation=cv2.INTER_AREA), np.uint8)


def read_section_file(path: Path, side_px: int, reading: Reading | None = None) -> Rgb:
    with (reading or Reading()).open(path) as slide:
        return read_section(slide, side_px, workers=1)
