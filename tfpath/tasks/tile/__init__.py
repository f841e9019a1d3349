"""Tile coordinates, and on request the tiles themselves."""

import shutil
from pathlib import Path

from tfpath.cohort.tables import write_table
from tfpath.files import atomic_folder, cache_key
from tfpath.report.content import Section
from tfpath.report.pictures import save_picture
from tfpath.slides.tiles import TileBatch, TileGrid, Tiling, map_tiles, plan_tiles
from tfpath.tasks.job import Job, Outcome, Task

COORDS_FILE = "tiles.csv"
IMAGES_FOLDER = "tiles"


class TileTask(Task):
    name = "tile"

    def __init__(self, tiling: Tiling, *, images: bool) -> None:
        self.tiling = tiling
        self.images = images
        self.key = cache_key(tiling, images)

    def run(self, job: Job) -> Outcome:
        grid = plan_tiles(job.slide, job.tissue, self.tiling)
        corners, files = grid.coords.tolist(), []
        if job.folder is not None:
            if self.images:
                corners = _save_images(job, grid, job.folder / IMAGES_FOLDER)
            sides = {"width_px": grid.width_px, "height_px": grid.height_px}
            rows = [{"x_px": x_px, "y_px": y_px} | sides for x_px, y_px in corners]
            write_table(job.folder / COORDS_FILE, rows, ["x_px", "y_px", *sides])
            files = [COORDS_FILE, IMAGES_FOLDER] if self.images else [COORDS_FILE]
        text = f"{self.tiling}. {COORDS_FILE} has their corners and sides in level-0 pixels."
        return Outcome(
            values={"tiles": len(corners)},
            notes=lost_tile_notes(len(grid), len(corners)),
            files=files,
            section=Section(title="Tiles", answer=f"{len(corners):,}", text=[text]),
        )


def lost_tile_notes(planned: int, read: int, unit: str = "tiles") -> list[str]:
    return (
        [f"{planned - read} of {planned} {unit} are corrupt and were dropped."]
        if read < planned
        else []
    )


def _save_images(job: Job, grid: TileGrid, path: Path) -> list[list[int]]:
    with atomic_folder(path) as folder:

        def save(batch: TileBatch) -> int:
            for image, (x_px, y_px) in zip(*batch, strict=True):
                save_picture(folder / f"{x_px}_{y_px}.png", image)
            return len(batch.coords)

        batches = map_tiles(save, job.slide, grid, workers=job.workers)
        corners = [corner for coords, _ in batches for corner in coords.tolist()]
        shutil.rmtree(path, ignore_errors=True)
    return corners
