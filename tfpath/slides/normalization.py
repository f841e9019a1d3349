"""Stain normalisation, by Macenko's method or Reinhard's."""

from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from tfpath.errors import UsageError
from tfpath.slides.source import WHITE, Rgb

GLASS_LEVEL = 240
OPTICAL_DENSITY = -np.log((np.arange(256) + 1) / GLASS_LEVEL).astype(np.float32)
MIN_STAIN_DENSITY = 0.15
# A tile with less stain than this is blank, and would only have its noise magnified.
MIN_STAINED_SHARE, MIN_STAINED_PIXELS = 0.02, 20
# Statistics come from a grid of about this many pixels.
SAMPLE_PIXELS = 16_000
# With one stain alone, the two directions are noise about it.
MIN_STAIN_ANGLE_RAD = 0.02
TO_LMS = np.array([[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]])
TO_LAB = np.array([[1, 1, 1], [1, 1, -2], [1, -1, 0]]) / np.sqrt([[3], [6], [2]])

type Method = Literal["macenko", "reinhard"]
type Vector = tuple[float, ...]


class StainTarget(BaseModel):
    """What tiles are made to look like.

    For Macenko, `centres` are the two stains' unit densities, and `spreads` their 99th
    percentiles. For Reinhard they are the means and standard deviations of l, alpha and beta.
    """

    model_config = ConfigDict(frozen=True)

    method: Method
    centres: tuple[Vector, ...]
    spreads: Vector

    @classmethod
    def of(cls, method: str, image: Rgb | None = None) -> StainTarget:
        """Return the built-in target, or the one that an RGB image shows."""
        if (usual := BUILT_IN.get(method)) is None:
            raise UsageError(f"No stain method is called '{method}'. Choose macenko or reinhard.")
        if image is None:
            return usual
        if (found := _describe(usual.method, image)) is None:
            raise UsageError("The stain target is blank, or has one stain only. Choose another.")
        return cls(method=usual.method, centres=found[0].tolist(), spreads=found[1].tolist())

    def apply(self, tile: Rgb) -> Rgb:
        """A nearly blank tile comes back unchanged."""
        if (found := _describe(self.method, tile)) is None:
            return tile
        centres, scale, wanted = found[0], self.spreads / found[1], np.array(self.centres)
        if self.method == "macenko":
            mixing = wanted.T * scale @ np.linalg.pinv(centres.T)
            light = cv2.exp(cv2.transform(cv2.LUT(tile, OPTICAL_DENSITY), -mixing))
            return np.asarray(cv2.convertScaleAbs(light, alpha=GLASS_LEVEL), np.uint8)
        shift = TO_LAB.T @ (wanted[0] - scale * centres[0])
        logs = cv2.transform(_log_lms(tile), np.column_stack([TO_LAB.T * scale @ TO_LAB, shift]))
        rgb = cv2.transform(cv2.exp(np.minimum(logs, 10)), np.linalg.inv(TO_LMS))
        return np.clip(rgb + 0.5, 0, WHITE).astype(np.uint8)


BUILT_IN = {
    "macenko": StainTarget(
        method="macenko",
        centres=((0.5626, 0.7201, 0.4062), (0.2159, 0.8012, 0.5581)),
        spreads=(1.9705, 1.0308),
    ),
    "reinhard": StainTarget(
        method="reinhard",
        centres=((8.74108109, -0.12440419, 0.0444982),),
        spreads=(0.6135447, 0.10989545, 0.0286032),
    ),
}


def _log_lms(image: Rgb) -> NDArray:
    # Black is taken as one grey level, or a few such pixels would decide the spread.
    return cv2.log(np.maximum(cv2.transform(image.astype(np.float32), TO_LMS), 1))


def _describe(method: Method, image: Rgb) -> tuple[NDArray, NDArray] | None:
    step = max(round((image.size / 3 / SAMPLE_PIXELS) ** 0.5), 1)
    sample = np.ascontiguousarray(image[::step, ::step])
    densities = cv2.LUT(sample, OPTICAL_DENSITY).reshape(-1, 3)
    stained = densities[np.minimum.reduce(densities.T) >= MIN_STAIN_DENSITY]
    if len(stained) < max(MIN_STAINED_SHARE * len(densities), MIN_STAINED_PIXELS):
        return None
    if method == "reinhard":
        means, spreads = cv2.meanStdDev(cv2.transform(_log_lms(sample), TO_LAB))
        return (means.T, spreads.ravel()) if spreads.min() > 1e-4 else None
    variances, axes = np.linalg.eigh(np.cov(stained.T))
    plane = axes[:, [2, 1]] * np.sign(stained.mean(axis=0) @ axes[:, 2])
    along, across = (stained @ plane).T
    angles = np.percentile(np.arctan2(across, along), [1, 99])
    stains = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane.T
    stains = stains[np.argsort(-stains[:, 0])]  # Haematoxylin absorbs more red.
    spreads = np.percentile(np.linalg.pinv(stains.T) @ densities.T, 99, axis=1)
    is_sound = variances[1] > 1e-8 and np.ptp(angles) > MIN_STAIN_ANGLE_RAD and spreads.min() > 0
    return (stains, spreads) if is_sound else None
