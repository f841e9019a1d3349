"""Random changes that leave a tile's diagnosis as it is."""

import cv2
import numpy as np

from tfpath.slides.source import Rgb
from tfpath.slides.stain import scale_stains

TURNS = (None, cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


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
