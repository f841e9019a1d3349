"""Operations on boolean masks, in time that hardly grows with their radius."""

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.slides.source import Mask

# Up to this radius a kernel is quicker than a distance transform.
KERNEL_RADIUS_PX = 8


def distance_inside(mask: Mask) -> NDArray[np.float32]:
    """Return each pixel's distance to the nearest one outside the mask. The frame is no edge."""
    distance_px = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.asarray(distance_px, np.float32)


def shrink(mask: Mask, radius_px: float) -> Mask:
    if radius_px > KERNEL_RADIUS_PX:
        return distance_inside(mask) > radius_px
    offsets = np.arange(-int(radius_px), int(radius_px) + 1)
    disc = np.hypot(*np.meshgrid(offsets, offsets)) <= radius_px
    return cv2.erode(mask.view(np.uint8), disc.view(np.uint8)).view(bool)


def grow(mask: Mask, radius_px: float) -> Mask:
    return ~shrink(~mask, radius_px)


def keep_wide(mask: Mask, radius_px: float) -> Mask:
    """Keep the parts that a disc fits in."""
    return grow(shrink(mask, radius_px), radius_px)


def fill_narrow(mask: Mask, radius_px: float) -> Mask:
    """Fill the gaps that a disc does not fit in."""
    return ~keep_wide(~mask, radius_px)


def local_share(mask: Mask, radius_px: float) -> NDArray[np.uint8]:
    """Return how much of the square around each pixel the mask covers, from 0 to 255."""
    side_px = 2 * round(radius_px) + 1
    return np.asarray(cv2.blur(mask.view(np.uint8) * np.uint8(255), (side_px, side_px)), np.uint8)


class Pieces:
    """The connected pieces of a mask. Per-piece arrays start with the background, at 0."""

    def __init__(self, mask: Mask, connectivity: int = 8) -> None:
        self.count, labels, stats, _ = cv2.connectedComponentsWithStats(
            mask.view(np.uint8), connectivity=connectivity
        )
        self.labels = np.asarray(labels, np.int32)
        self.area_px = stats[:, cv2.CC_STAT_AREA]
        self.length_px = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)

    def maximum(self, values: NDArray) -> NDArray:
        result = np.zeros(self.count, values.dtype)
        np.maximum.at(result, self.labels.ravel(), values.ravel())
        return result

    def touched_by(self, mask: Mask) -> NDArray[np.int64]:
        """Count each piece's pixels that lie in `mask`."""
        return np.bincount(self.labels[mask], minlength=self.count)

    def at_frame(self) -> Mask:
        """Say which pieces reach the edge of the picture."""
        edges = np.concatenate([self.labels[[0, -1]].ravel(), self.labels[:, [0, -1]].ravel()])
        return np.bincount(edges, minlength=self.count) > 0

    def select(self, chosen: Mask) -> Mask:
        # `take` would first copy the labels into 64 bits.
        return np.concatenate([[False], chosen[1:]])[self.labels]


def rescale(values: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Resample a mask or a map of labels, without inventing values between its own."""
    numeric = values.view(np.uint8) if values.dtype == bool else values
    return cv2.resize(numeric, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(
        values.dtype
    )
