"""Changing how strongly a tile is stained."""

import cv2
import numpy as np

from tfpath.slides.source import WHITE, Rgb

# Optical densities of haematoxylin and eosin in R, G and B (Ruifrok and Johnston, 2001).
HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.07, 0.99, 0.11])
STAINS = np.stack([HAEMATOXYLIN, EOSIN, np.cross(HAEMATOXYLIN, EOSIN)], axis=1)
LOG_TRANSMISSION = np.log(np.maximum(np.arange(256), 1) / WHITE).astype(np.float32)


def scale_stains(tile: Rgb, haematoxylin: float, eosin: float) -> Rgb:
    """Multiply the amount of each stain. White stays white."""
    mixing = STAINS @ np.diag([haematoxylin, eosin, 1]) @ np.linalg.inv(STAINS)
    transmission = cv2.exp(cv2.transform(cv2.LUT(tile, LOG_TRANSMISSION), mixing))
    return np.asarray(cv2.convertScaleAbs(transmission, alpha=WHITE), np.uint8)
