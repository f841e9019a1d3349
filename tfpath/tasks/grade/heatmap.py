"""Painting each tile by the attention that the model gave it."""

import numpy as np
from numpy.typing import NDArray

from tfpath.report.pictures import heat_colours


def percentiles(attention: NDArray) -> NDArray:
    """Rank from 0 to 1, because a few tiles usually hold nearly all the attention."""
    ordered = np.sort(attention)
    below, up_to = (np.searchsorted(ordered, attention, side) for side in ("left", "right"))
    return (below + up_to) / (2 * len(attention))


def heat_layer(
    shape: tuple[int, ...], extent: NDArray, corners: NDArray, sides: NDArray, attention: NDArray
) -> NDArray[np.uint8]:
    """Return an RGBA picture, clear between the tiles, that spans `extent` in their own unit."""
    scale = np.divide(shape[1::-1], extent)
    total, count = np.zeros((2, *shape[:2]), np.float32)
    starts = np.rint(corners * scale).astype(int)
    stops = np.maximum(np.rint((corners + sides) * scale).astype(int), starts + 1)
    levels = 255 * percentiles(attention)
    for (left, top), (right, bottom), level in zip(starts, stops, levels, strict=True):
        total[top:bottom, left:right] += level
        count[top:bottom, left:right] += 1
    colours = heat_colours((total / np.maximum(count, 1)).astype(np.uint8))
    return np.dstack([colours, (count > 0) * np.uint8(255)])


def grid_step(coords: NDArray) -> NDArray:
    """Guess the side of tiles whose file does not state it: the usual step between neighbours."""
    steps = []
    for along, across in ((0, 1), (1, 0)):
        moves = np.diff(coords[np.lexsort((coords[:, along], coords[:, across]))], axis=0)
        steps += moves[(moves[:, across] == 0) & (moves[:, along] > 0), along].tolist()
    if not steps:
        steps = np.abs(np.diff(np.unique(coords, axis=0), axis=0)).max(axis=1).tolist() or [1]
    values, counts = np.unique(steps, return_counts=True)
    return np.full(2, values[counts.argmax()])
