"""Mapping one slide's tumour bed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle, Manifest
from tfpath.bundle.manifest import FROM_PIXELS
from tfpath.bundle.runtime import Network
from tfpath.cohort.tables import write_table
from tfpath.report.content import Figure, Grid, Section
from tfpath.report.pictures import HEAT_OPACITY, blend, heat_colours, heat_legend
from tfpath.slides.source import Rgb
from tfpath.slides.tiles import BATCH_TILES, TileBatch, TileGrid, Tiling, map_tiles, plan_tiles
from tfpath.stats.binary import THRESHOLD
from tfpath.tasks.job import MAX_LISTED_SECTIONS, Job, Outcome, Task
from tfpath.tasks.seen import SEEN_NOTE, TrainingIds
from tfpath.tasks.tile import lost_tile_notes

CLASSES = ["other", "tumor"]
PICTURE_FILE, TABLE_FILE = "tumor.png", "tumor.csv"
MIN_TISSUE_SHARE = 0.9
GPU_BATCH_PIXELS = 4_000_000


def tumor_probabilities(network: Network, tiles: Rgb, manifest: Manifest) -> NDArray:
    """Take tiles whose stain is already normalised, and average over their quarter turns."""
    if network.is_batched:
        return network(tiles)["probabilities"][:, 1]
    turns = range(int((manifest.calibration or {}).get("turns", 1)))
    views = (np.rot90(tile, turn)[None].copy() for tile in tiles for turn in turns)
    shares = [network(view)["probabilities"][0, 1] for view in views]
    return np.reshape(shares, (len(tiles), -1)).mean(axis=1)


class Bed(NamedTuple):
    """`probabilities` has a cell for each place on the grid and one beyond it; NaN is no tile."""

    grid: TileGrid
    probabilities: NDArray
    slide_px: tuple[int, int]

    def at(self, x_px: NDArray, y_px: NDArray) -> NDArray:
        sides_px = self.grid.height_px, self.grid.width_px
        rows, columns = (
            np.clip(of // side, 0, count - 1).astype(int)
            for of, side, count in zip(
                (y_px, x_px), sides_px, self.probabilities.shape, strict=True
            )
        )
        return self.probabilities[rows, columns]

    def over(self, shape: tuple[int, ...]) -> NDArray:
        """Return the probabilities as a picture that spans the slide."""
        x_px, y_px = (
            (np.arange(count) + 0.5) * whole / count
            for count, whole in zip(shape[1::-1], self.slide_px, strict=True)
        )
        return self.at(x_px, y_px[:, None])


class TumorTask(Task):
    name = "tumor"

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = manifest = bundle.require("tumor").manifest
        self._network, self._seen = bundle.model(signature=FROM_PIXELS), TrainingIds(bundle)
        self._tiling = Tiling.of(manifest.tile_size or 0, manifest.mpp or 0)
        self.key, self.icc = bundle.key, manifest.icc

    def slide_key(self, job: Job) -> object:
        return self._seen.has(job.name, job.patient)

    def bed(self, job: Job) -> Bed:
        if self.name not in job.shared:
            job.shared[self.name] = self._find(job.with_icc() if self.icc else job)
        return job.shared[self.name]

    def run(self, job: Job) -> Outcome:
        bed, tissue, seen = self.bed(job), job.tissue, self._seen.has(job.name, job.patient)
        inside = bed.over(tissue.sections.shape) >= THRESHOLD
        areas_px = np.bincount(tissue.sections[inside], minlength=tissue.section_count + 1)[1:]
        total_px = int(areas_px.sum())
        ratios, area_mm2 = areas_px / max(total_px, 1), tissue.area_mm2(total_px) or 0
        read = int(np.isfinite(bed.probabilities).sum())
        section = Section(
            title="Tumour bed",
            answer=f"{area_mm2:.3g} mm²" if area_mm2 else "None found",
            text=[
                f"The tiles whose probability of tumour is at least {THRESHOLD}, of {read:,} "
                f"({self._tiling}). Nuclei are sought inside it only.",
                *([SEEN_NOTE] if seen is True else []),
            ],
        )
        rows = [
            [str(number), f"{tissue.area_mm2(area_px):.3g}", f"{ratio:.3f}"]
            for number, (area_px, ratio) in enumerate(zip(areas_px, ratios, strict=True), start=1)
        ]
        header = ["Section", "Tumour bed, mm²", "Tumour-bed ratio"]
        caption = "Each section's share of the slide's tumour bed"
        section.tables.append(Grid(caption=caption, header=header, rows=rows[:MAX_LISTED_SECTIONS]))
        outcome = Outcome(
            values={"tumor_mm2": round(area_mm2, 4), "seen_in_training": seen},
            notes=lost_tile_notes(len(bed.grid), read),
            facts={"tbr": ratios.tolist()},
            section=section,
        )
        if job.folder:
            shares = bed.over(job.picture.shape)
            colours = heat_colours((255 * np.nan_to_num(shares)).astype(np.uint8))
            picture = blend(job.picture, colours, np.isfinite(shares), HEAT_OPACITY)
            job.save_overlay(job.folder / PICTURE_FILE, picture)
            legend = {"0 to 1": heat_legend()}
            section.figures = [Figure(file=PICTURE_FILE, caption="Probability.", legend=legend)]
            columns, corners = ["x_px", "y_px", "p_tumor"], bed.grid.coords
            cells = zip(*corners.T.tolist(), bed.at(*corners.T).astype(float).round(4), strict=True)
            table = (dict(zip(columns, of, strict=True)) for of in cells if np.isfinite(of[2]))
            write_table(job.folder / TABLE_FILE, table, columns)
            outcome.files = [PICTURE_FILE, TABLE_FILE]
        return outcome

    def _find(self, job: Job) -> Bed:
        slide, stain = job.slide, self.manifest.stain
        grid = plan_tiles(slide, job.tissue, self._tiling, MIN_TISSUE_SHARE)
        shape = slide.height_px // grid.height_px + 1, slide.width_px // grid.width_px + 1
        probabilities = np.full(shape, np.nan, np.float32)

        def classify(batch: TileBatch) -> NDArray:
            tiles = np.stack(list(map(stain.apply, batch.images))) if stain else batch.images
            return tumor_probabilities(self._network, tiles, self.manifest)

        count = GPU_BATCH_PIXELS // grid.tiling.tile_size**2 if self._network.is_batched else 0
        batches = map_tiles(
            classify, slide, grid, workers=job.workers, batch_tiles=count or BATCH_TILES
        )
        for coords, shares in batches:
            probabilities[coords[:, 1] // grid.height_px, coords[:, 0] // grid.width_px] = shares
        return Bed(grid, probabilities, (slide.width_px, slide.height_px))
