"""Overlapping windows whose cores tile a slide, and keeping each nucleus in just one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfpath.slides.slide import Slide
from tfpath.slides.source import Mask
from tfpath.slides.tiles import TileGrid, Tiling, covered_share, level0_sides_px

# In model pixels. Two windows place one nucleus slightly apart, so each looks this far past its
# core, and centres twice this close are taken for the same nucleus.
SEAM_SLACK_PX = 2


@dataclass(frozen=True, eq=False)
class Windows:
    """Lengths are (x, y) in level-0 pixels. At the slide's edges, a core has no margin."""

    grid: TileGrid
    stride_px: NDArray
    slide_px: NDArray

    @property
    def sides_px(self) -> NDArray:
        return np.array([self.grid.width_px, self.grid.height_px])

    @property
    def scale(self) -> NDArray:
        """Level-0 pixels in one model pixel."""
        return self.sides_px / self.grid.tiling.tile_size

    def core_px(self, corner_px: NDArray) -> tuple[NDArray, NDArray]:
        margin_px, end_px = (self.sides_px - self.stride_px) / 2, corner_px + self.sides_px
        low = np.where(corner_px > 0, corner_px + margin_px, 0)
        return low, np.where(end_px < self.slide_px, end_px - margin_px, self.slide_px)


def plan_windows(slide: Slide, tiling: Tiling, margin_px: int, wanted: Mask | None) -> Windows:
    """Keep the windows whose cores touch `wanted`, a mask that spans the slide; or all."""
    sides_px, stride_px = (
        level0_sides_px(slide, length_px, tiling.tile_mpp)
        for length_px in (tiling.tile_size, tiling.tile_size - 2 * margin_px)
    )
    slide_px = slide.width_px, slide.height_px
    edges = []
    for whole, side, stride in zip(slide_px, sides_px, stride_px, strict=True):
        seams = np.arange(1, math.ceil((whole - side) / stride) + 1) * stride + (side - stride) / 2
        edges.append(np.concatenate([[0], seams / whole, [1]]))
    wanted = np.ones((1, 1), bool) if wanted is None else wanted
    corners = np.argwhere(covered_share(wanted, edges[1], edges[0]) > 1e-6)[:, ::-1] * stride_px
    return Windows(TileGrid(tiling, corners, *sides_px), np.array(stride_px), np.array(slide_px))


class Seams:
    """Takes windows in their order, and remembers the nuclei near the seams still to come."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._slack_px = SEAM_SLACK_PX * windows.scale.mean()
        self._earlier_px = np.zeros((0, 2))

    def own(self, corner_px: NDArray, centres_px: NDArray) -> Mask:
        """Say which of a window's nuclei are its to report."""
        low, high = self._windows.core_px(corner_px)
        depth_px = np.minimum(centres_px - low, high - centres_px).min(axis=1)
        owned = (depth_px > -self._slack_px) & (centres_px < self._windows.slide_px).all(axis=1)
        reach_px = 3 * self._slack_px
        earlier = self._earlier_px[self._earlier_px[:, 1] > low[1] - reach_px]
        beside = earlier[(earlier[:, 0] > low[0] - reach_px) & (earlier[:, 0] < high[0] + reach_px)]
        near = np.flatnonzero(owned & (depth_px < reach_px))
        distances_px = np.linalg.norm(centres_px[near, None] - beside, axis=2)
        owned[near] = ~(distances_px < 2 * self._slack_px).any(axis=1)
        self._earlier_px = np.concatenate([earlier, centres_px[near[owned[near]]]])
        return owned
