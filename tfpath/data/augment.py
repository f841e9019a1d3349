"""Random changes that leave a tile's diagnosis as it is."""

import cv2
import numpy as np

from tfpath.slides.source import WHITE, Rgb
from tfpath.slides.stain import scale_stains

TURNS = (None, cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
BLURRED_SHARE = 0.25


def augment_tiles(images: Rgb, seed: int, stain_jitter: float) -> Rgb:
    """Flip and turn each tile at random, and scale each stain by 1 ± `stain_jitter`."""
    rng = np.random.default_rng(seed)
    augmented = np.empty_like(images)
    for index, image in enumerate(images):
        if rng.integers(2):
            image = cv2.flip(image, 1)
        if (turn := TURNS[rng.integers(4)]) is not None:
            image = cv2.rotate(image, turn)
        if stain_jitter:
            image = scale_stains(image, *rng.uniform(1 - stain_jitter, 1 + stain_jitter, 2))
        augmented[index] = image
    return augmented


def vary_appearance(
    image: Rgb, rng: np.random.Generator, stain_jitter: float, max_blur_px: float
) -> Rgb:
    """Imitate another laboratory: its stains, its scanner's colours, and at times poor focus."""
    shared, haematoxylin, eosin = (1 + stain_jitter) ** rng.uniform(-1, 1, 3)
    image = scale_stains(image, shared * haematoxylin**0.7, shared * eosin)
    gammas = (1 + stain_jitter / 3) ** rng.uniform(-1, 1, 3)
    gains = 1 + stain_jitter / 6 * rng.uniform(-1, 0.5, 3)
    curves = WHITE * gains * np.linspace(0, 1, 256)[:, None, None] ** gammas
    changed = cv2.LUT(image, np.minimum(curves + 0.5, WHITE).astype(np.uint8))
    if max_blur_px and rng.random() < BLURRED_SHARE:
        changed = cv2.GaussianBlur(changed, (0, 0), rng.uniform(0.01, max_blur_px))
    return np.asarray(changed, np.uint8)
