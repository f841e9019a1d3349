"""Laying a grid of tiles over the tissue, and reading them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from tfpath.errors import SlideError, UsageError, validated
from tfpath.parallel import map_in_order
from tfpath.progress import progress_bar
from tfpath.settings import DEFAULT_TISSUE_FINDER
from tfpath.slides.clam_tissue import PRESETS, clam_corners
from tfpath.slides.overview import check_damage
from tfpath.slides.plane import SCALE_TOLERANCE
from tfpath.slides.slide import Slide
from tfpath.slides.source import Mask, Rgb, resize
from tfpath.slides.tissue import Region, TissueMap

type Coords = NDArray[np.int64]

MIN_TISSUE_SHARE = 0.5
MAX_INK_SHARE = 0.02
BATCH_TILES, GPU_BATCH_TILES = 16, 128


class Tiling(BaseModel):
    """Square tiles of `tile_size` pixels, each pixel `tile_mpp` microns wide.

    With `icc`, they are of slides whose colour profiles are applied.
    """

    model_config = ConfigDict(frozen=True)

    tile_size: int = Field(ge=32, le=4096)
    tile_mpp: float = Field(gt=0.02, lt=100)
    tissue_finder: str = DEFAULT_TISSUE_FINDER
    icc: bool = False

    @classmethod
    def of(
        cls, tile_size: int, tile_mpp: float, finder: str = DEFAULT_TISSUE_FINDER, icc: bool = False
    ) -> Tiling:
        if finder not in (names := (DEFAULT_TISSUE_FINDER, *PRESETS)):
            raise UsageError(
                f"No tissue finder is called '{finder}'. Choose from {', '.join(names)}."
            )
        return validated(
            lambda: cls(tile_size=tile_size, tile_mpp=tile_mpp, tissue_finder=finder, icc=icc),
            "Tile settings",
        )

    def __str__(self) -> str:
        return f"{self.tile_size} px tiles at {self.tile_mpp:g} µm/px"


@dataclass(frozen=True, eq=False)
class TileGrid:
    """Tiles in stored order, row by row. `coords` and the sides are level-0 pixels."""

    tiling: Tiling
    coords: Coords
    width_px: int
    height_px: int

    def __len__(self) -> int:
        return len(self.coords)


class TileBatch(NamedTuple):
    """Tiles that could be decoded, and their level-0 corners."""

    images: Rgb
    coords: Coords


def level0_sides_px(slide: Slide, side_px: int, mpp: float) -> tuple[int, int]:
    """Return the level-0 width and height of a square of pixels that are `mpp` microns wide."""
    downsamples = slide.downsample_to(mpp)
    # Sides are whole pixels at the reduced scale too, so every reader sees the same tiles.
    step_px = 2 ** max(math.floor(math.log2(min(downsamples) * SCALE_TOLERANCE)), 0)
    width_px, height_px = (step_px * round(side_px * by / step_px) for by in downsamples)
    return width_px, height_px


def plan_tiles(
    slide: Slide, tissue: TissueMap, tiling: Tiling, min_share: float = MIN_TISSUE_SHARE
) -> TileGrid:
    """Keep the tiles that are at least `min_share` tissue and free of ink, or CLAM's."""
    width_px, height_px = level0_sides_px(slide, tiling.tile_size, tiling.tile_mpp)
    if preset := PRESETS.get(tiling.tissue_finder):
        corners = clam_corners(slide, preset, width_px, height_px)
        if not len(corners := corners[slide.in_roi(corners + np.divide((width_px, height_px), 2))]):
            raise SlideError(
                f"{slide.path}: has no piece of tissue that is large enough for the finder "
                f"'{tiling.tissue_finder}'. Choose another with --tissue-finder."
            )
        return TileGrid(tiling, corners, width_px, height_px)
    x_edges = np.arange(max(slide.width_px // width_px, 1) + 1) * width_px
    y_edges = np.arange(max(slide.height_px // height_px, 1) + 1) * height_px
    edges = y_edges / slide.height_px, x_edges / slide.width_px
    share = covered_share(tissue.tissue, *edges)
    share[covered_share(tissue.regions == Region.INK, *edges) > MAX_INK_SHARE] = 0
    # A core thinner than a tile still gets its fullest tiles.
    needed = min_share if share.max() >= min_share else 0.75 * share.max()
    rows, columns = np.nonzero((share >= needed) & (share > 1e-6))
    if tissue.section_count and not len(rows):
        raise SlideError(f"{slide.path}: its tissue is under ink, or too near the edge for a tile.")
    return TileGrid(
        tiling, np.stack([x_edges[columns], y_edges[rows]], axis=1), width_px, height_px
    )


def covered_share(mask: Mask, y_edges: NDArray, x_edges: NDArray) -> NDArray[np.float64]:
    """Average a mask over each cell of a grid, whose edges are shares of the frame."""
    sums = cv2.integral(mask.view(np.uint8))
    areas = []
    for axis, edges in enumerate((y_edges, x_edges)):
        at_px = np.minimum(edges, 1) * mask.shape[axis]
        low = np.minimum(at_px.astype(int), mask.shape[axis] - 1)
        part = np.expand_dims(at_px - low, 1 - axis)
        sums = np.diff(
            sums.take(low, axis) * (1 - part) + sums.take(low + 1, axis) * part, axis=axis
        )
        areas.append(np.diff(at_px))
    return sums / np.outer(*areas)


class TileReader:
    """Reads a grid's tiles from any thread."""

    def __init__(self, slide: Slide, grid: TileGrid) -> None:
        self._size_px = grid.tiling.tile_size
        downsample = min(slide.downsample_to(grid.tiling.tile_mpp))
        self._plane = slide.plane(downsample, grid.height_px)
        self._sides_px = [
            round(side / self._plane.downsample) for side in (grid.width_px, grid.height_px)
        ]

    def read(self, coords: Coords) -> TileBatch:
        """Read some tiles. One that touches corrupt data is left out."""
        images = np.empty((len(coords), self._size_px, self._size_px, 3), np.uint8)
        sound = np.ones(len(coords), bool)
        corners_px = np.rint(coords / self._plane.downsample).astype(int).tolist()
        for index, corner_px in enumerate(corners_px):
            patch = self._plane.read(*corner_px, *self._sides_px)
            sound[index] = patch.damaged is None
            images[index] = resize(patch.pixels, self._size_px, self._size_px)
        return TileBatch(images, coords) if sound.all() else TileBatch(images[sound], coords[sound])


def map_tiles[R](
    function: Callable[[TileBatch], R],
    slide: Slide,
    grid: TileGrid,
    *,
    workers: int | None = None,
    batch_tiles: int = BATCH_TILES,
) -> Iterator[tuple[Coords, R]]:
    """Apply `function` to a slide's tiles, in batches and in order, on one thread per core.

    The thread that decodes a batch also consumes it, so no core idles whichever step is slower.
    """
    reader = TileReader(slide, grid)

    def work(start: int) -> tuple[int, TileBatch, R | None]:
        coords = grid.coords[start : start + batch_tiles]
        batch = reader.read(coords)
        return len(coords), batch, function(batch) if len(batch.coords) else None

    lost = 0
    with progress_bar(slide.name, len(grid), "tiles") as advance:
        for planned, batch, result in map_in_order(work, range(0, len(grid), batch_tiles), workers):
            lost += planned - len(batch.coords)
            check_damage(slide, lost / len(grid), "its tiles")
            advance(planned)
            if result is not None:
                yield batch.coords, result
