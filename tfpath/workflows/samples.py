"""A user's data as a model's networks see it, for calibrating them and measuring an export."""

import numpy as np
from numpy.typing import NDArray

from tfpath.batch.inputs import find_inputs
from tfpath.bundle import Bundle, Manifest
from tfpath.cohort.features import BagFile
from tfpath.errors import SlideError, UsageError
from tfpath.files import Paths
from tfpath.progress import say
from tfpath.settings import DEFAULT_TILE_MPP
from tfpath.slides.section import read_section
from tfpath.slides.slide import Reading
from tfpath.slides.tiles import TileReader, Tiling, plan_tiles
from tfpath.slides.tissue import map_tissue
from tfpath.tasks.job import Input, input_name, input_path
from tfpath.workers import read_each
from tfpath.workflows.options import Setup

MAX_FILES = 100
# Of each slide, and in all: 256 and 4,000 default tiles.
SLIDE_PIXELS, ALL_PIXELS = 13_000_000, 200_000_000


def read_samples(bundle: Bundle, data: Paths, setup: Setup) -> list[NDArray]:
    """Return, for each of some files, a sample of its tiles, its section, or its bag."""
    manifest = bundle.manifest
    inputs = find_inputs(data, features=manifest.task == "grade")
    inputs = [inputs[at] for at in np.unique(np.linspace(0, len(inputs) - 1, MAX_FILES, dtype=int))]
    pixels = min(SLIDE_PIXELS, ALL_PIXELS // len(inputs))
    setup.icc_as(bundle)
    readings = setup.readings(list(map(input_name, inputs)))
    files = {input_name(of): (of, readings[input_name(of)], manifest, pixels) for of in inputs}
    found = {}
    for name, sample in read_each(_sample, files, setup.compute, "Reading calibration data"):
        if isinstance(sample, SlideError):
            say(f"Left out: {sample}")
        else:
            found[name] = sample
    if not found:
        raise UsageError("None of the --calibration data could be used, for the reasons above.")
    return [found[name] for name in sorted(found)]


def _sample(source: Input, reading: Reading, manifest: Manifest, pixels: int) -> NDArray:
    if isinstance(source, BagFile):
        bag = source.read()
        if cause := manifest.mismatch(bag.features.shape[1], bag.origin, bag.stated):
            raise SlideError(f"{source}: its {cause}")
        step = -(-bag.features.nbytes // pixels)
        return bag.features[::step]
    with reading.open(input_path(source)) as slide:
        if manifest.tile_size is None:
            raise SlideError(f"{source}: this model takes feature files only.")
        if manifest.task == "density":
            return read_section(slide, manifest.tile_size, 1)[None]
        tiling = Tiling.of(manifest.tile_size, manifest.mpp or DEFAULT_TILE_MPP)
        grid = plan_tiles(slide, map_tissue(slide, workers=1), tiling)
        count = max(pixels // manifest.tile_size**2, 1)
        chosen = np.sort(np.random.default_rng(0).permutation(len(grid))[:count])
        tiles = TileReader(slide, grid).read(grid.coords[chosen]).images
    if not len(tiles):
        raise SlideError(f"{source}: has no tissue.")
    return np.stack(list(map(manifest.stain.apply, tiles))) if manifest.stain else tiles
