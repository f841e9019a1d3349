"""Reading tiles on one core, beside OpenSlide's read and resize of each tile.

Usage: python -m benchmarks.reading
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import openslide

import tfpath
from benchmarks.measure import seconds
from benchmarks.slides import varied
from tfpath.slides.tiles import Tiling, map_tiles, plan_tiles

TILING, TILES = Tiling.of(224, 0.5), 1500


def compare(name: str, path: Path) -> None:
    with tfpath.open_slide(path) as slide:
        grid = plan_tiles(slide, tfpath.map_tissue(slide), TILING)
        grid = replace(grid, coords=grid.coords[:TILES])
        ours = len(grid) / seconds(lambda: list(map_tiles(len, slide, grid, workers=1)), 3)

    def one_by_one() -> None:
        with openslide.OpenSlide(path) as handle:
            for corner in grid.coords.tolist():
                region = handle.read_region(corner, 0, (grid.width_px, grid.height_px))
                pixels = cv2.cvtColor(np.asarray(region), cv2.COLOR_RGBA2RGB)
                cv2.resize(pixels, (TILING.tile_size,) * 2, interpolation=cv2.INTER_AREA)

    theirs = len(grid) / seconds(one_by_one)
    print(f"{name}: {ours:,.0f} tiles/s, OpenSlide {theirs:,.0f}: {ours / theirs:.1f}×", flush=True)


if __name__ == "__main__":
    slides = varied()
    cv2.setNumThreads(1)
    for kind, file in slides.items():
        compare(kind, file)
