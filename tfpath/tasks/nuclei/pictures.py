"""A slide's nuclei as pictures: their density, and close-ups."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.report.pictures import HEAT_OPACITY, blend, class_colour, heat_colours
from tfpath.slides.source import Mask, Rgb, resize
from tfpath.slides.tissue.masks import rescale
from tfpath.tasks.nuclei.found import Nuclei

SMOOTHING_UM = 25
UM_PER_MM = 1000
CLOSE_UP_UM, CLOSE_UP_PX = 128, 768
SUBPIXEL_BITS = 4


def density_map(picture: Rgb, counts: NDArray, tissue: Mask, pixel_um: float) -> tuple[Rgb, int]:
    """Colour the tissue by `counts` per picture pixel. Also return the top colour's nuclei/mm²."""
    sigma_px = max(SMOOTHING_UM / pixel_um, 1)
    # In a close-up the kernel would span hundreds of pixels, so it is applied to a coarser grid.
    step = max(sigma_px / 4, 1)
    coarse = resize(counts, *(max(round(side / step), 1) for side in counts.shape[::-1]))
    smooth = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), sigma_px / step), counts.shape[::-1])
    per_mm2 = smooth * (UM_PER_MM / pixel_um) ** 2
    top = 1000 * max(math.ceil(per_mm2.max() / 1000), 1)
    colours = heat_colours((255 * per_mm2 / top).clip(0).astype(np.uint8))
    return blend(picture, colours, rescale(tissue, counts.shape), HEAT_OPACITY), top


def close_up(window: Rgb, nuclei: Nuclei, mpp: float, filled_px: NDArray) -> tuple[Rgb, float]:
    """Outline the fullest quarter or so of a window. Also return the picture's width in µm.

    `nuclei` are in the window's pixels, of which the first `filled_px` (x, y) show the slide.
    """
    sides_px = np.clip(filled_px, 1, min(round(CLOSE_UP_UM / mpp), len(window))).astype(int)
    spare_px = np.maximum(np.minimum(filled_px, len(window)) - sides_px, 0)
    corners = (np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T * spare_px).astype(int)
    offsets = nuclei.centres_px[:, None] - corners
    corner = corners[((offsets > 0) & (offsets < sides_px)).all(axis=2).sum(axis=0).argmax()]
    zoom = CLOSE_UP_PX / sides_px.max()
    part = window[corner[1] :, corner[0] :][: sides_px[1], : sides_px[0]]
    image = resize(part, *np.ceil(sides_px * zoom).astype(int)).copy()
    rings = (((nuclei.outlines_px() - corner) * zoom - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    for ring, index in zip(rings, nuclei.classes.tolist(), strict=True):
        cv2.polylines(image, [ring], True, class_colour(index), 2, cv2.LINE_AA, SUBPIXEL_BITS)
    return image, sides_px[0] * mpp
