"""The colour of bare glass at each point, which may be tinted, uneven or out of view."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.source import WHITE, Mask, Rgb
from tfpath.slides.tissue.masks import Pieces, grow, keep_wide

SAMPLE_STEP_PX = 4
# Glass varies by less than this, in grey levels, between neighbouring samples.
SMOOTH_RANGE = 9
# Stain that has bled into the mountant darkens glass gradually, but not below this.
DARKEST_HAZE = 130
# Against the lightest glass: a wide smooth area may be this dark, and a small one that dark.
WIDE_GLASS_TRANSMISSION = 0.78
SMALL_GLASS_TRANSMISSION = 0.95
WIDE_FRAME_SHARE = 0.02
# At its lightest, glass absorbs no more green than this share of its brightest channel.
MAX_TINT = 0.15
# With no glass in view, the lightest pixel may itself be stained; glass is at least this light.
DIMMEST_UNSEEN_GLASS = 220
BLACK_LEVEL = 8


def unscanned(pixels: Rgb) -> Mask:
    """Find black padding: areas with no light at all that reach the frame."""
    black = cv2.inRange(pixels, (0, 0, 0), (BLACK_LEVEL,) * 3) > 0
    if not (black[[0, -1]].any() or black[:, [0, -1]].any()):
        return np.zeros_like(black)
    pieces = Pieces(keep_wide(black, 2))
    return grow(pieces.select(pieces.at_frame()), 4)


def against_glass(pixels: Rgb) -> Rgb:
    """Return the picture as it would look on pure white glass."""
    height_px, width_px = pixels.shape[:2]
    size = max(width_px // SAMPLE_STEP_PX, 1), max(height_px // SAMPLE_STEP_PX, 1)
    samples = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    glass = _find_glass(samples)
    if glass.any():
        white = _spread(samples.astype(np.float32), glass.astype(np.float32))
    else:
        lightest = np.percentile(pixels[::3, ::3], 99.5, axis=(0, 1))
        white = np.full((1, 1, 3), np.maximum(lightest, DIMMEST_UNSEEN_GLASS))
    # Where glass meets whiter padding, the darker one must win, or the step reads as a membrane.
    white = cv2.erode(white.round().astype(np.uint8), np.ones((7, 7), np.uint8))
    white = cv2.resize(white, (width_px, height_px))
    return np.asarray(cv2.divide(pixels, white, scale=WHITE), np.uint8)


def _find_glass(samples: Rgb) -> Mask:
    """Glass is smooth, and joined without an edge to somewhere light and nearly colourless."""
    green = np.ascontiguousarray(samples[..., 1])
    spread = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    smooth = (spread < SMOOTH_RANGE) & (green > DARKEST_HAZE)
    colourless = smooth & (green >= (1 - MAX_TINT) * cv2.max(samples[..., 0], samples[..., 2]))
    if not colourless.any():
        return colourless
    pieces = Pieces(smooth, connectivity=4)
    transmission = pieces.maximum(green * colourless) / np.percentile(green, 99.5)
    wide = pieces.area_px > WIDE_FRAME_SHARE * green.size
    return pieces.select(
        transmission > np.where(wide, WIDE_GLASS_TRANSMISSION, SMALL_GLASS_TRANSMISSION)
    )


def _spread(colour: NDArray, weight: NDArray) -> NDArray:
    """Keep `colour` where `weight` is 1, and fill the rest from ever wider surroundings."""
    height_px, width_px = weight.shape
    if weight.min() >= 0.99 or max(weight.shape) == 1:
        return colour
    size = (width_px + 1) // 2, (height_px + 1) // 2
    weights = cv2.merge([weight] * 3)
    total = cv2.resize(colour * weights, size, interpolation=cv2.INTER_AREA)
    share = cv2.resize(weight, size, interpolation=cv2.INTER_AREA)
    coarse = _spread(total / np.maximum(share, 1e-9)[..., None], np.minimum(4 * share, 1))
    return colour * weights + cv2.resize(coarse, (width_px, height_px)) * (1 - weights)
