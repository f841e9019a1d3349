"""Detected nuclei: their measures, outlines and label image."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

CERTAIN = 255
HALF = CERTAIN / 2
RAYS, RAY_STEPS = 24, 16
ANGLES = 2 * np.pi * np.arange(RAYS) / RAYS
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
# From a mask's centre to its corner, where its side is 1.
RAY_STEP = np.sqrt(0.5) / (RAY_STEPS - 1)
# Keeps neighbouring vertices apart once they are rounded, so that every outline is valid.
MIN_RADIUS = 0.1


@dataclass(frozen=True, eq=False)
class Nuclei:
    """A row per nucleus. Positions are (x, y) in level-0 pixels, from the slide's very corner.

    A mask holds probabilities from 0 to 255, and spans the frame at `corners_px` with `sides_px`.
    """

    corners_px: NDArray
    sides_px: NDArray
    masks: NDArray[np.uint8]
    scores: NDArray
    classes: NDArray
    centres_px: NDArray
    areas_px: NDArray

    @classmethod
    def measured(
        cls,
        corners_px: NDArray,
        sides_px: NDArray,
        masks: NDArray,
        scores: NDArray,
        classes: NDArray,
    ) -> Nuclei:
        """Take masks from 0 to 1. One with nothing in it is no nucleus."""
        inside, cells = (masks > 0.5).astype(np.float32), masks.shape[1]
        profiles = np.stack([np.einsum("nyx->nx", inside), np.einsum("nyx->ny", inside)], axis=1)
        counts = profiles[:, 0].sum(axis=1)
        middles = (profiles * ((np.arange(cells) + 0.5) / cells)).sum(axis=2)
        centres_px = corners_px + sides_px * middles / np.maximum(counts, 1)[:, None]
        areas_px = counts * sides_px.prod(axis=1) / cells**2
        stored = (masks * CERTAIN + 0.5).astype(np.uint8)
        return cls(corners_px, sides_px, stored, scores, classes, centres_px, areas_px)[counts > 0]

    @classmethod
    def joined(cls, parts: Sequence[Nuclei]) -> Nuclei:
        if not parts:
            points, values = np.zeros((0, 2)), np.zeros(0)
            return cls.measured(points, points, np.zeros((0, 1, 1)), values, values.astype(int))
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray) -> Nuclei:
        return Nuclei(*(column[rows] for column in vars(self).values()))

    def outlines_px(self) -> NDArray:
        """Return closed rings, (nuclei, 25, 2): where rays from a frame's centre leave its mask.

        Unlike a traced contour, such a ring is smooth, has a fixed size and never crosses itself.
        """
        cells = self.masks.shape[1]
        indices, weights = _ray_samples(cells)
        by_cell = np.ascontiguousarray(self.masks.reshape(len(self), cells * cells).T)
        samples = np.einsum("rskn,rsk->rsn", by_cell[indices], weights)
        last = ((samples > HALF) * np.arange(RAY_STEPS, dtype=np.uint8)[:, None]).max(axis=1)
        inner, outer = (np.take_along_axis(samples, last[:, None] + i, 1)[:, 0] for i in (0, 1))
        beyond = np.clip((inner - HALF) / np.maximum(inner - outer, 1), 0, 1)
        radii = np.maximum((last + beyond) * RAY_STEP, MIN_RADIUS).T
        ring = (0.5 + radii[..., None] * DIRECTIONS)[:, [*range(RAYS), 0]]
        return np.ascontiguousarray(self.corners_px[:, None] + ring * self.sides_px[:, None])

    def label_image(self, width_px: int, height_px: int) -> NDArray:
        """Paint row `i` as label `i + 1`. Where masks overlap, the higher score wins."""
        labels = np.zeros((height_px, width_px), np.uint16 if len(self) < 2**16 else np.int32)
        limits = width_px, height_px
        starts = np.clip(np.floor(self.corners_px), 0, limits).astype(int)
        stops = np.clip(np.ceil(self.corners_px + self.sides_px), 0, limits).astype(int)
        steps = self.masks.shape[1] / self.sides_px
        origins = (starts + 0.5 - self.corners_px) * steps - 0.5
        for row in np.argsort(self.scores, kind="stable").tolist():
            part = labels[starts[row, 1] : stops[row, 1], starts[row, 0] : stops[row, 0]]
            if part.size:
                to_mask = np.column_stack([np.diag(steps[row]), origins[row]])
                flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                mask = cv2.warpAffine(self.masks[row], to_mask, part.shape[::-1], flags=flags)
                part[mask > HALF] = row + 1
        return labels


@functools.cache
def _ray_samples(cells: int) -> tuple[NDArray, NDArray]:
    """Return the four cells around each step of each ray, and their bilinear weights."""
    at = (0.5 + DIRECTIONS[:, None] * RAY_STEP * np.arange(RAY_STEPS)[:, None]) * cells - 0.5
    around = np.floor(at)[:, :, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    on_mask = ((around >= 0) & (around < cells)).all(axis=-1)
    weights = (1 - np.abs(around - at[:, :, None])).prod(axis=-1) * on_mask
    weights[:, -1] = 0  # Every ray ends outside.
    indices = (around[..., 1] * cells + around[..., 0]) * on_mask
    return indices.astype(int), weights.astype(np.float32)
