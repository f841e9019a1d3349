"""Squares of neighbouring tiles: the unit in which slides are read, shuffled and cached.

Neighbours share stored tiles, so a square decodes little twice, wherever it falls in an epoch.
"""

import dataclasses
import threading
from collections.abc import Sequence
from pathlib import Path

import cachetools
import numpy as np

from tfpath.slides.slide import Slide, open_slide
from tfpath.slides.tiles import TileBatch, TileGrid, TileReader, Tiling, plan_tiles
from tfpath.slides.tissue import map_tissue

BLOCK_SIDE_TILES = 6
OPEN_SLIDE_BYTES = 1 << 30
# What an open pyramid is charged against that, which also keeps the number of open files low.
PYRAMID_BYTES = 1 << 24


def plan_blocks(
    path: Path, mpp: float | None, tiling: Tiling, shard: tuple[int, int]
) -> list[TileGrid]:
    """Return one shard's part of a slide's tiles. Parts differ in size by at most one tile."""
    with open_slide(path, mpp=mpp) as slide:
        grid = plan_tiles(slide, map_tissue(slide), tiling)
    index, count = shard
    coords = np.array_split(grid.coords, count)[index]
    block_sides_px = BLOCK_SIDE_TILES * np.array([grid.width_px, grid.height_px])
    blocks, membership = np.unique((coords // block_sides_px)[:, ::-1], axis=0, return_inverse=True)
    return [dataclasses.replace(grid, coords=coords[membership == i]) for i in range(len(blocks))]


class BlockReader:
    """Reads blocks from any thread, keeping the most recently used slides open."""

    def __init__(self, paths: Sequence[Path], mpp: float | None) -> None:
        cache = cachetools.LRUCache[object, Slide](OPEN_SLIDE_BYTES, _held_bytes)
        self._slide = cachetools.cached(cache, condition=threading.Condition())(
            lambda index: open_slide(paths[index], mpp=mpp)
        )

    def read(self, slide_index: int, block: TileGrid) -> TileBatch:
        return TileReader(self._slide(slide_index), block).read(block.coords)


def _held_bytes(slide: Slide) -> int:
    # A PNG or JPEG is one chunk, and stays decoded while it is open.
    chunk_bytes = 3 * slide.levels[0].chunk_width_px * slide.levels[0].chunk_height_px
    return min(max(chunk_bytes, PYRAMID_BYTES), OPEN_SLIDE_BYTES)
