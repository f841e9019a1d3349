"""Making a camera's picture look like a scan: even white light, and no eyepiece ring."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.slide import Slide
from tfpath.slides.source import Mask, Rgb, resize

SMALL_PX = 480
BLOCK_PX = 12
# Short of white, so that noise is not clipped.
GLASS_LEVEL = 243
# Light that is above this everywhere, in every colour, is a scanner's.
DIMMEST_SCAN = 205
# Against the brightest part: the ring is darker than this, and glass lighter than that.
RING_SHARE, DIMMEST_GLASS_SHARE = 0.3, 0.4
MIN_RING_FRAME_SHARE = 0.002
# In radii: how far the ring's edge may stray from a circle, and how far its shadow reaches.
ROUNDNESS, SHADOW = 0.03, 0.04
# Both stains absorb green most, while a lamp's green lies between its red and its blue.
# A block that is flat may be glass that stain has tinted.
MAX_STAIN, MAX_TINT, MAX_FLAT_RANGE = 0.08, 0.18, 0.06
MIN_GLASS_BLOCK_SHARE = 0.05
# A block is not glass if it is this much darker than the fit; the fit is repeated for each.
TOLERANCES = (0.2, 0.12, 0.08, 0.05, 0.04, 0.03, 0.03)


class Levelled(NamedTuple):
    """`ring` is what lies outside an eyepiece's field, if there is one. It is painted as glass.

    `gain` is a coarse map of how much each part was brightened.
    """

    pixels: Rgb
    ring: Mask | None = None
    gain: NDArray = np.ones((1, 1))


def as_scanned(slide: Slide, pixels: Rgb) -> Levelled:
    """Correct a slide's overview. A scan comes back as it is."""
    height_px, width_px = pixels.shape[:2]
    scale = SMALL_PX / max(height_px, width_px)
    if len(slide.levels) > 1 or scale * min(height_px, width_px) < 4 * BLOCK_PX:
        return Levelled(pixels)
    small = resize(pixels, round(scale * width_px), round(scale * height_px))
    circle = _field_of_view(small)
    light = _light(small, ~_outside(small.shape, circle, 1) if circle else None)
    levelled = Levelled(pixels)
    if light is not None and light.min() < DIMMEST_SCAN:
        # In sixteen bits, as the steps between whole grey levels would read as membranes.
        divisor = cv2.resize((128 * light).astype(np.uint16), (width_px, height_px))
        pixels = np.asarray(cv2.divide(pixels, divisor, scale=128 * GLASS_LEVEL, dtype=cv2.CV_8U))
        levelled = Levelled(pixels, gain=GLASS_LEVEL / light[..., 1])
    if circle is None:
        return levelled
    ring = _outside(pixels.shape, circle, 1 / scale)
    return Levelled(np.where(ring[..., None], np.uint8(GLASS_LEVEL), pixels), ring, levelled.gain)


def _field_of_view(small: Rgb) -> tuple[float, float, float] | None:
    """Return the centre and radius of a lit disc in a dark surround, which the frame may cut."""
    brightness = cv2.medianBlur(np.maximum.reduce(cv2.split(small)), 5)
    lit = brightness > RING_SHARE * np.percentile(brightness, 99)
    contours, _ = cv2.findContours(lit.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    hull = cv2.convexHull(max(contours, key=cv2.contourArea))
    field = cv2.fillConvexPoly(np.zeros(lit.shape, np.uint8), hull, 1)
    if 1 - field.mean() < MIN_RING_FRAME_SHARE:
        return None
    edge = np.argwhere(field > cv2.erode(field, np.ones((3, 3), np.uint8)))[:, ::-1].astype(float)
    terms = np.column_stack([2 * edge, np.ones(len(edge))])
    x_px, y_px, _ = np.linalg.lstsq(terms, (edge**2).sum(axis=1))[0]
    radii_px = np.hypot(*(edge - (x_px, y_px)).T)
    circle = x_px, y_px, radii_px.mean()
    is_ring = (
        radii_px.std() < ROUNDNESS * radii_px.mean()
        and 0 < x_px < lit.shape[1]
        and 0 < y_px < lit.shape[0]
        and radii_px.mean() > min(lit.shape) / 5
        and (_outside(lit.shape, circle, 1) == (field == 0)).mean() > 1 - ROUNDNESS
    )
    return (x_px, y_px, (1 - SHADOW) * radii_px.mean()) if is_ring else None


def _outside(shape: tuple[int, ...], circle: tuple[float, float, float], scale: float) -> Mask:
    x_px, y_px, radius_px = (round(scale * value) for value in circle)
    return cv2.circle(np.zeros(shape[:2], np.uint8), (x_px, y_px), radius_px, 1, -1) == 0


def _light(small: Rgb, field: Mask | None) -> NDArray | None:
    """Fit a smooth surface to the lightest colours, block by block. None if those are stained."""
    rows, columns = (side // BLOCK_PX for side in small.shape[:2])
    visible = small if field is None else small * field[..., None]
    blocks = resize(visible, columns * BLOCK_PX, rows * BLOCK_PX)
    blocks = blocks.reshape(rows, BLOCK_PX, columns, BLOCK_PX, 3).swapaxes(1, 2)
    blocks = blocks.reshape(rows * columns, -1, 3)
    greens = np.ascontiguousarray(blocks[..., 1])
    lightest = np.argsort(greens, axis=1, kind="stable")[:, -BLOCK_PX:]  # A radix sort.
    colours = np.log(blocks[np.arange(len(blocks)), lightest.T].mean(axis=0) + 1)
    red, green, blue = colours.T
    is_seen = green > 0
    is_flat = green - np.log(greens.min(axis=1) + 1.0) < MAX_FLAT_RANGE
    may_be_glass = ((red + blue) / 2 - green < np.where(is_flat, MAX_TINT, MAX_STAIN)) & (
        green > green.max() + np.log(DIMMEST_GLASS_SHARE)
    )
    y, x = ((np.indices((rows, columns)).reshape(2, -1).T + 0.5) / (rows, columns) * 2 - 1).T
    terms = np.column_stack([x**i * y**j for i in range(5) for j in range(5 - i)])
    stiffness = np.diag([1e-3 * (i + j) ** 2 for i in range(5) for j in range(5 - i)])
    glass = may_be_glass
    for tolerance in TOLERANCES:
        if glass.sum() <= MIN_GLASS_BLOCK_SHARE * is_seen.sum():
            return None
        known = terms[glass]
        fitted = terms @ np.linalg.solve(known.T @ known + stiffness, known.T @ colours[glass])
        fitted = fitted.clip(colours[glass].min(axis=0) - 0.1, colours[glass].max(axis=0) + 0.1)
        glass = may_be_glass & (green > fitted[:, 1] - tolerance)
    return np.exp(fitted).reshape(rows, columns, 3)
