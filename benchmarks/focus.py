"""The share of real tiles that is called blurred, as they are and with Gaussian blur added.

Usage: python -m benchmarks.focus
"""

import cv2
import numpy as np

import tfpath
from benchmarks.slides import DATA
from tfpath.slides.tiles import TileReader, plan_tiles
from tfpath.tasks.focus import TILING, is_blurred

SETS = {
    "MoNuSeg": ("monuseg/images/*", 0.25),
    "GTEx, fat": ("adipose/fat/*", 0.5),
    "Breast section": ("slides/breast-B4.jpg", 0.69),
}
SIGMAS_UM = (0, 1, 2, 4, 8)

if __name__ == "__main__":
    for name, (pattern, mpp) in SETS.items():
        tiles = []
        for path in sorted(DATA.glob(pattern)):
            with tfpath.open_slide(path, mpp=mpp) as slide:
                grid = plan_tiles(slide, tfpath.map_tissue(slide), TILING)
                tiles += list(TileReader(slide, grid).read(grid.coords).images)
        shares = [
            np.mean([is_blurred(cv2.GaussianBlur(of, (0, 0), um) if um else of) for of in tiles])
            for um in SIGMAS_UM
        ]
        print(f"| {name} | {len(tiles):,} | {' | '.join(f'{100 * of:.0f} %' for of in shares)} |")
