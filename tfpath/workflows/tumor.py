"""`train tumor`, and reading a tumour model's examples."""

import dataclasses
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tfpath.bundle import Bundle, load
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import tcga_patient
from tfpath.errors import SlideError, UsageError, validated
from tfpath.extras import require_train
from tfpath.files import PathLike, Paths
from tfpath.progress import say
from tfpath.settings import TUMOR_ARCHS
from tfpath.slides.normalization import StainTarget
from tfpath.slides.outlines import read_outlines
from tfpath.slides.overview import read_overview
from tfpath.slides.slide import Reading, open_slide
from tfpath.slides.tiles import Tiling
from tfpath.tasks.tumor.examples import ExampleReader, tile_as_slide
from tfpath.tasks.tumor.sources import Source, class_depth, find_sources, tumor_test
from tfpath.tasks.tumor.task import CLASSES
from tfpath.train.tumor.settings import TILINGS, TumorSettings
from tfpath.workflows import plans
from tfpath.workflows.bundles import Model
from tfpath.workflows.inputs import (
    Names,
    architectures,
    new_bundle_path,
    sole_writer,
    split_unseen,
    stated_rows,
    with_config,
)
from tfpath.workflows.options import Setup
from tfpath.workflows.plans import Plan

HELD_OUT_SHARE = 0.15
SIZED_TILES = 25


class Examples(NamedTuple):
    """`rows` and `readings` are by source's name. `is_tumor` judges an outline's class."""

    sources: list[Source]
    rows: dict[str, SlideLabel]
    is_tumor: Callable[[str | None], bool]
    readings: dict[str, Reading]


def train_tumor(
    data: Paths,
    *,
    output: PathLike,
    labels: PathLike | None = None,
    patient: str | None = None,
    positive: str | None = None,
    stain_target: PathLike | None = None,
    init: Model | None = None,
    config: PathLike | None = None,
    where: Names = (),
    dry_run: bool = False,
    synthetic: bool = False,
    **settings: Any,
) -> Bundle | Plan:
    """Train a network to tell tumour tiles, from class folders or from outlined slides.

    `init` is a tumour bundle, or a file of Keras' VGG19 weights. `settings`, such as `arch`,
    `stain`, `tile_mpp` and `epochs`, override those in the TOML file `config`. The same call,
    after an interruption, goes on from its last epoch. It also takes `ReadingOptions`. `dry_run`
    returns the plan, and trains and writes nothing.
    """
    if not dry_run:
        require_train("Training")
    path, setup = new_bundle_path(output), Setup.taken_from(settings)
    given = with_config(config, settings)
    weights = Path(init) if init and not isinstance(init, Bundle) and Path(init).is_file() else None
    earlier = load(init).require("tumor") if init and not weights else None
    usual = "vgg19" if weights else TUMOR_ARCHS[0]
    arch, *others = architectures(given.pop("arch", None), earlier, TUMOR_ARCHS, usual)
    if others or (weights and arch != usual):
        raise UsageError("Give one --arch. A file of weights is for vgg19.")
    if earlier and (stain_target or given.keys() & {"stain", "tile_size", "tile_mpp"}):
        raise UsageError(f"{earlier.path}: sets the tiles and the stain. Leave out those options.")
    chosen = validated(lambda: TumorSettings(**given), config or "Training settings")
    setup.icc_as(earlier)
    sources, rows, is_tumor, readings = find_examples(data, labels, patient, positive, where, setup)
    rows = split_unseen(rows, chosen.seed, earlier, HELD_OUT_SHARE)
    if earlier:
        tiling, stain = tiling_of(earlier), earlier.manifest.stain
    else:
        tiling, stain = _tiling(sources, arch, chosen, readings), _stain(chosen.stain, stain_target)
    if dry_run:
        return plans.for_tumor(rows, bool(sources[0].outlines), arch, tiling, chosen)
    tiling = tiling.model_copy(update={"icc": setup.icc})
    reader = ExampleReader(tiling, stain, is_tumor, chosen.max_tiles_per_slide)
    tiles = reader.read(sources, rows, readings, setup.compute)
    tiles.notes["synthetic"] = synthetic
    for split in ("train", "val"):
        if 0 in (counts := tiles.summary(split)["tiles_per_class"]).values():
            raise UsageError(
                f"The {split} set needs tiles of both kinds, but has {counts}. Add outlined "
                "slides, or state the split."
            )
    say(f"Training on {len(tiles.labels):,} {tiling}.")

    from tfpath.train.tumor.bundle import train_tumor_bundle

    with sole_writer(path):
        return train_tumor_bundle(
            tiles, arch, chosen, earlier or weights, path, setup.compute.cores
        )


def tiling_of(bundle: Bundle) -> Tiling:
    return Tiling.of(bundle.manifest.tile_size or 0, bundle.manifest.mpp or 0)


def find_examples(
    data: Paths,
    labels: PathLike | None,
    patient: str | None,
    positive: str | None,
    where: Names,
    setup: Setup,
) -> Examples:
    """Patients come from the table, TCGA barcodes or CLASS/PATIENT/ folders."""
    sources = find_sources(data)
    if sources[0].outlines:
        is_tumor = _outline_test(sources, positive)
        found = [SlideLabel("", None, source.split) for source in sources]
    else:
        depth, is_tumor = class_depth(sources, positive), bool
        test = tumor_test({source.folders[depth] for source in sources}, positive)
        found = [
            SlideLabel((*of.folders, "")[depth + 1], CLASSES[test(of.folders[depth])], of.split)
            for of in sources
        ]
    files = [of.name if of.outlines else of.name.rpartition("#")[0] for of in sources]
    stated = stated_rows(setup.table(labels), files, patient, where)
    by_file = setup.readings(files)
    readings = {source.name: by_file[file] for source, file in zip(sources, files, strict=True)}
    rows: dict[str, SlideLabel] = {}
    for source, file, row in zip(sources, files, found, strict=True):
        if stated and file not in stated:
            continue
        own = stated[file] if stated else SlideLabel(tcga_patient(file) or row.patient)
        owner = own.patient or (source.name if row.split or patient == "slide" else "")
        row = dataclasses.replace(row, patient=owner, split=own.split or row.split)
        if rows.setdefault(source.name, row) != row:
            raise UsageError(f"{source}: has a copy in another class or set. Remove one of them.")
    if not sources[0].outlines and any(readings[name].mpp is None for name in rows):
        raise UsageError("Tiles do not state their resolution. Pass it with --mpp.")
    unique = {source.name: source for source in sources if source.name in rows}
    return Examples(list(unique.values()), rows, is_tumor, readings)


def _outline_test(sources: list[Source], positive: str | None) -> Callable[[str | None], bool]:
    """If no outline has a class, all are tumour."""
    try:
        names = {
            of.name or ""
            for source in sources
            for of in read_outlines(source.outlines or source.path)
        }
    except SlideError as error:
        raise UsageError(str(error)) from None
    if not positive and names <= {""}:
        return lambda _: True
    test = tumor_test(names - {""}, positive)
    if "" in names and not positive:
        raise UsageError(
            "Some outlines have a class and others none. Class them all, or name the tumour's "
            "with --positive, to take the others for no tumour."
        )
    return lambda name: bool(name and test(name))


def _tiling(
    sources: list[Source], arch: str, settings: TumorSettings, readings: dict[str, Reading]
) -> Tiling:
    """Tiles that are already cut keep their field of view."""
    usual, side_px, tile_mpp = TILINGS[arch], settings.tile_size, settings.tile_mpp
    mpp = max(readings[source.name].mpp or 0 for source in sources)
    if sources[0].outlines or (side_px and tile_mpp):
        return Tiling.of(side_px or usual.tile_size, tile_mpp or usual.tile_mpp)
    sides_px = []
    for source in sources[:: max(len(sources) // SIZED_TILES, 1)]:
        with suppress(SlideError):
            slide = tile_as_slide(source, readings[source.name])
            sides_px.append(round(min(slide.width_px, slide.height_px) * (slide.mpp or mpp) / mpp))
    own_px = statistics.mode(sides_px or [usual.tile_size])
    side_px = side_px or (
        round(own_px * mpp / tile_mpp) if tile_mpp else min(own_px, usual.tile_size)
    )
    return Tiling.of(side_px, tile_mpp or own_px * mpp / side_px)


def _stain(method: str, target: PathLike | None) -> StainTarget | None:
    if target is None:
        return None if method == "none" else StainTarget.of(method)
    try:
        with open_slide(target) as slide:
            return StainTarget.of(method, read_overview(slide).pixels)
    except SlideError as error:
        raise UsageError(str(error)) from None
