"""From a slide to a bag of features."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import ENCODE, FROM_PIXELS, MODEL_FILE, Manifest
from tfpath.cohort.features import Bag, Origin
from tfpath.errors import BundleError
from tfpath.slides.source import Rgb
from tfpath.slides.tiles import BATCH_TILES, GPU_BATCH_TILES, Tiling, map_tiles, plan_tiles
from tfpath.tasks.job import Job
from tfpath.tasks.tile import lost_tile_notes


class Encoder:
    """A bundle's tile network, with the tiling that feeds it."""

    def __init__(self, bundle: Bundle, tiling: Tiling, file_name: str = MODEL_FILE) -> None:
        self.bundle = bundle
        self.manifest: Manifest = bundle.manifest
        identity = self.manifest.encoder
        if identity is None or self.manifest.tile_size != tiling.tile_size:
            raise BundleError(
                f"{bundle.path}: takes tiles of {self.manifest.tile_size} px, not "
                f"{tiling.tile_size}. Pass that as --tile-size."
            )
        self.path: Path = bundle.path / file_name
        self.tiling = tiling
        self.origin = Origin(identity.name, identity.hash, **dict(tiling))
        self.signature = FROM_PIXELS if file_name == MODEL_FILE else ENCODE
        self._model = bundle.model(file_name, self.signature)

    def encode(self, tiles: Rgb) -> NDArray[np.float32]:
        size = len(tiles) if self._model.is_batched else self.manifest.cpu_batch_size
        starts = range(0, len(tiles), size)
        return np.concatenate([self._model(tiles[at : at + size])["features"] for at in starts])

    def embed(self, job: Job) -> tuple[Bag, list[str]]:
        """Return the slide's features, and a note of any tiles that were lost."""
        grid = plan_tiles(job.slide, job.tissue, self.tiling)
        if self.origin not in job.bags:
            features = np.empty((len(grid), self.manifest.feature_dim), np.float32)
            coords, count = np.empty_like(grid.coords), 0
            batches = map_tiles(
                lambda batch: self.encode(batch.images),
                job.slide,
                grid,
                workers=job.workers,
                batch_tiles=GPU_BATCH_TILES if self._model.is_batched else BATCH_TILES,
            )
            for corners, encoded in batches:
                rows = np.s_[count : count + len(corners)]
                coords[rows], features[rows] = corners, encoded
                count += len(corners)
            sides_px = grid.width_px, grid.height_px
            job.bags[self.origin] = Bag(features[:count], coords[:count], sides_px, self.origin)
        bag = job.bags[self.origin]
        return bag, lost_tile_notes(len(grid), len(bag.features))
