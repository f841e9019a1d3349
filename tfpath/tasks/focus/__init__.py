"""How much of the tissue is out of focus, while the glass is still at hand."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.report.content import Figure, Section
from tfpath.report.pictures import blend, css_colour
from tfpath.slides.source import Rgb
from tfpath.slides.tiles import TileGrid, Tiling, map_tiles, plan_tiles
from tfpath.slides.tissue.masks import rescale
from tfpath.tasks.job import Job, Outcome, Task

PICTURE_FILE = "focus.png"
TILING = Tiling.of(112, 1.0)
# A large section is sampled on a coarser grid.
MAX_TILES = 1500
FINE_UM, COARSE_UM = (0.7, 1.4), (2.8, 5.6)
# A tile is blurred if its coarse detail, in grey levels, is above the first of a pair and its fine
# detail below that share of it. Real sharp tissue has a share of 0.49 or more in 98 % of its
# tiles. Faint tiles must be much softer, and flat ones, with no edge to judge by, never count.
BLURRED_FROM = ((2, 0.42), (0.7, 0.25))
RESCAN_PERCENT = 10
COLOURS = {"in focus": (0, 114, 178), "blurred": (230, 159, 0)}


def is_blurred(tile: Rgb) -> bool:
    """Compare the strongest fine detail with the strongest coarse detail.

    Blur takes the first and leaves the second, whatever the stain. Fourth powers let a few edges,
    such as the walls of fat cells, speak for a tile that is otherwise smooth.
    """
    green = tile[..., 1].astype(np.float32)

    def strength(band_um: tuple[float, float]) -> float:
        narrow, wide = (cv2.GaussianBlur(green, (0, 0), sigma) for sigma in band_um)
        return float(np.square(np.square((narrow - wide)[4:-4, 4:-4])).mean() ** 0.25)

    coarse, fine = strength(COARSE_UM), strength(FINE_UM)
    return any(coarse > contrast and fine < share * coarse for contrast, share in BLURRED_FROM)


class FocusTask(Task):
    name = "focus"

    def run(self, job: Job) -> Outcome:
        grid, stride = _sampled(plan_tiles(job.slide, job.tissue, TILING))
        batches = map_tiles(
            lambda batch: list(map(is_blurred, batch.images)), job.slide, grid, workers=job.workers
        )
        corners_px, blurred = map(np.concatenate, zip(*batches, strict=True))
        percent = round(100 * float(blurred.mean()), 1)
        rescan = percent >= RESCAN_PERCENT
        section = Section(
            title="Focus",
            answer=f"{percent:.0f} % blurred{', scan again' * rescan}",
            text=[f"Of {len(blurred):,} tiles. From {RESCAN_PERCENT} %, a new scan is advised."],
        )
        outcome = Outcome(values={"blurred_percent": percent, "rescan": rescan}, section=section)
        if rescan:
            outcome.values["needs_review"] = True
            outcome.notes = [f"Rescan it: {percent:.0f} % of its tissue is out of focus."]
        if job.folder:
            sides_px = stride * np.array([grid.width_px, grid.height_px])
            job.save_overlay(job.folder / PICTURE_FILE, _draw(job, corners_px, sides_px, blurred))
            legend = {name: css_colour(rgb) for name, rgb in COLOURS.items()}
            section.figures = [Figure(file=PICTURE_FILE, caption="Focus map.", legend=legend)]
            outcome.files = [PICTURE_FILE]
        return outcome


def _sampled(grid: TileGrid) -> tuple[TileGrid, int]:
    """Keep one tile from each square of `stride` tiles a side."""
    stride = math.ceil(math.sqrt(len(grid) / MAX_TILES))
    squares = grid.coords // (stride * grid.width_px, stride * grid.height_px)
    _, first = np.unique(squares, axis=0, return_index=True)
    return replace(grid, coords=grid.coords[np.sort(first)]), stride


def _draw(job: Job, corners_px: NDArray, sides_px: NDArray, blurred: NDArray) -> Rgb:
    slide_px, shape = np.array([job.slide.width_px, job.slide.height_px]), job.picture.shape[:2]
    verdicts = np.zeros((slide_px // sides_px + 1)[::-1], np.uint8)
    verdicts[*(corners_px // sides_px).T[::-1]] = 1 + blurred
    rows, columns = (
        ((np.arange(count) + 0.5) * whole / count // side).astype(int)
        for count, whole, side in zip(shape, slide_px[::-1], sides_px[::-1], strict=True)
    )
    shown = verdicts[rows[:, None], columns] * rescale(job.tissue.tissue, shape)
    palette = np.array([(0, 0, 0), *COLOURS.values()], np.uint8)
    return blend(job.picture, palette.take(shown, axis=0), shown > 0, 0.5)
