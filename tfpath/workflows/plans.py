"""What `--dry-run` says of a training: its sets, and roughly how long it would take."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfpath.cohort.features import BagFile
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import class_order
from tfpath.cohort.splits import Trial
from tfpath.errors import SlideError, UsageError
from tfpath.progress import say
from tfpath.settings import DEFAULT_ENCODER
from tfpath.slides.slide import Reading
from tfpath.slides.tiles import Tiling, plan_tiles
from tfpath.slides.tissue import map_tissue
from tfpath.tasks.job import Input, input_path
from tfpath.train.density.settings import DensitySettings
from tfpath.train.nuclei.settings import NucleiSettings
from tfpath.train.settings import GradeSettings
from tfpath.train.spatial.settings import SpatialSettings
from tfpath.train.tumor.settings import TumorSettings
from tfpath.workers import read_each
from tfpath.workflows.features import Extraction
from tfpath.workflows.options import Setup

# Every figure below is in seconds on two cores that multiply matrices at this rate.
REFERENCE_GFLOPS = 170
START_AND_EXPORT_S = 30
READ_SECTION_S, MAP_SLIDE_S = 0.02, 1.5
ENCODE_TILE_S = {"mobilenetv2": 0.004, "resnet18": 0.012, "resnet50": 0.04, "dinov2-small": 0.07}
LARGE_ENCODE_TILE_S = 0.9
MIL_STEP_S, MIL_VALUE_S = 0.001, 2.3e-8
DENSITY_VIEW_S = {"mobilenet": 0.0003, "vit": 0.05}
FROZEN_VIEWS_S, UNFROZEN_VIEW_S = 0.03, 0.06
# For each megapixel of one training step.
NUCLEI_MEGAPIXEL_S = {"maskrcnn-edge": 5, "maskrcnn-resnet50": 100, "maskrcnn-resnet101": 120}
TUMOR_MEGAPIXEL_S = {"mobilenet": 1.1, "vgg19": 22}
SEARCH_FIT_S = 0.012
SAMPLED_SLIDES, USUAL_FEATURE_DIM = 3, 512

type Rows = Mapping[str, SlideLabel]


class Plan(NamedTuple):
    """`sets` has a row for each of train, val and test. `seconds` is for every epoch, on a CPU."""

    sets: list[dict[str, str | int]]
    seconds: float


def for_grade(
    rows: Rows,
    trials: list[Trial],
    inputs: Mapping[str, Input],
    extraction: Extraction,
    setup: Setup,
    settings: GradeSettings,
    candidates: int,
) -> Plan:
    """The size of a bag is estimated from a few of the slides or feature files."""
    encoders, readings = extraction.encoders or [DEFAULT_ENCODER], setup.readings(inputs)
    sampled = list(inputs)[:: max(len(inputs) // SAMPLED_SLIDES, 1)][:SAMPLED_SLIDES]
    files = {name: (inputs[name], readings[name], extraction.tiling()) for name in sampled}
    shapes = []
    for _, shape in read_each(_bag_shape, files, setup.compute, "Sampling"):
        if isinstance(shape, SlideError):
            say(f"Would be left out: {shape}")
        else:
            shapes.append(shape)
    tiles, width = np.mean(shapes or [(0, 0)], axis=0)
    tile_s = sum(ENCODE_TILE_S.get(str(name), LARGE_ENCODE_TILE_S) for name in encoders)
    slides = sum(isinstance(source, Path) for source in inputs.values())
    rounds = [of for trial in trials for of in trial.rounds]
    steps = sum(len(of.train) * settings.epochs_for(len(of.train)) for of in rounds)
    steps *= candidates * (len(encoders) if slides else 1)
    work_s = slides * (MAP_SLIDE_S + tiles * tile_s) + steps * (
        MIL_STEP_S + MIL_VALUE_S * tiles * width
    )
    # Members take turns to validate, so a slide is in `val` only if none is fitted on it.
    splits = dict.fromkeys(rows, "val") | dict.fromkeys(trials[-1].test, "test")
    splits |= {name: "train" for of in trials[-1].rounds for name in of.train}
    return _plan({name: replace(row, split=splits[name]) for name, row in rows.items()}, work_s)


def for_density(rows: Rows, archs: list[str], settings: DensitySettings) -> Plan:
    work_s = len(rows) * (READ_SECTION_S + FROZEN_VIEWS_S * any("mobilenet" in of for of in archs))
    for arch in archs:
        kind, schedule = arch.partition("-")[0], settings.schedule(arch)
        view_s = DENSITY_VIEW_S[kind] + UNFROZEN_VIEW_S * (settings.unfreeze and kind != "vit")
        work_s += _training(rows) * schedule.passes * schedule.epochs * view_s
    return _plan(rows, work_s)


def for_nuclei(rows: Rows, arch: str, settings: NucleiSettings) -> Plan:
    if arch not in NUCLEI_MEGAPIXEL_S:
        raise UsageError(
            f"No nuclei model is called '{arch}'. Choose from {', '.join(NUCLEI_MEGAPIXEL_S)}."
        )
    crops = settings.epochs * settings.steps_per_epoch * settings.batch_size
    return _plan(rows, crops * settings.crop_px**2 / 1e6 * NUCLEI_MEGAPIXEL_S[arch], "images")


def for_tumor(
    rows: Rows, are_slides: bool, arch: str, tiling: Tiling, settings: TumorSettings
) -> Plan:
    tiles = _training(rows) * (2 * settings.max_tiles_per_slide if are_slides else 1)
    schedule = settings.schedule(arch, tiles)
    megapixels = tiles * schedule.passes * schedule.epochs * tiling.tile_size**2 / 1e6
    return _plan(rows, megapixels * TUMOR_MEGAPIXEL_S[arch], "slides" if are_slides else "tiles")


def for_spatial(rows: Rows, classifiers: int, settings: SpatialSettings) -> Plan:
    tried = settings.repeats * settings.candidates * settings.max_features + settings.draws
    return _plan(rows, classifiers * tried * settings.folds * SEARCH_FIT_S, "patients")


def _bag_shape(source: Input, reading: Reading, tiling: Tiling) -> tuple[int, ...]:
    if isinstance(source, BagFile):
        return source.read().features.shape
    with reading.open(input_path(source)) as slide:
        return len(plan_tiles(slide, map_tissue(slide), tiling)), USUAL_FEATURE_DIM


def _training(rows: Rows) -> int:
    return sum(row.split == "train" for row in rows.values())


def _plan(rows: Rows, work_s: float, unit: str = "slides") -> Plan:
    """Every row states its split. `work_s` is for the reference machine."""
    classes = sorted({row.label for row in rows.values() if row.label}, key=class_order)
    sets: list[dict[str, str | int]] = []
    for split in ("train", "val", "test"):
        if own := [row for row in rows.values() if row.split == split]:
            counts = Counter(row.label for row in own)
            sets.append(
                {"set": split, "patients": len({row.patient for row in own}), unit: len(own)}
            )
            sets[-1] |= {f"class {name}": counts[name] for name in classes}
    return Plan(sets, START_AND_EXPORT_S + work_s * REFERENCE_GFLOPS / _gflops())


def _gflops(side: int = 1024) -> float:
    matrix, times_s = np.ones((side, side), np.float32), []
    for _ in range(5):
        start_s = time.perf_counter()
        np.matmul(matrix, matrix)
        times_s.append(time.perf_counter() - start_s)
    return 2 * side**3 / min(times_s) / 1e9
