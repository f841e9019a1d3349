"""`train grade`: everything that can be checked is checked before any slide is read."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfpath.batch.record import COLUMN_ORDER, LAST_COLUMNS
from tfpath.bundle import Bundle, load
from tfpath.bundle.manifest import ENCODER_FILE
from tfpath.cohort.features import BagFile
from tfpath.cohort.splits import plan_trials
from tfpath.errors import TableError, UsageError, validated
from tfpath.extras import require_train
from tfpath.files import PathLike, Paths
from tfpath.progress import say
from tfpath.settings import DEFAULT_MIL_ARCH, MIL_ARCHS
from tfpath.tasks.embed import Encoder
from tfpath.train.cohort import Cohort
from tfpath.train.settings import GradeSettings
from tfpath.workflows import plans
from tfpath.workflows.bundles import Model, as_models
from tfpath.workflows.encoders import encoder_for
from tfpath.workflows.features import Extraction, find_sources, load_cohorts
from tfpath.workflows.inputs import (
    Names,
    architectures,
    labelled,
    new_bundle_path,
    sole_writer,
    with_config,
)
from tfpath.workflows.options import RunOptions, Setup
from tfpath.workflows.plans import Plan


def train_grade(
    data: Paths,
    *,
    labels: PathLike,
    output: PathLike,
    target: str = "grade",
    patient: str | None = None,
    where: Names = (),
    init: Model | None = None,
    encoder: Model | Iterable[Model] | None = None,
    tile_size: int | None = None,
    tile_mpp: float | None = None,
    tissue_finder: str | None = None,
    config: PathLike | None = None,
    dry_run: bool = False,
    synthetic: bool = False,
    **settings: Any,
) -> Bundle | Plan:
    """Train a multiple-instance model on slides or feature files, and write it as a bundle.

    Several `arch` names, or "all", and several encoders are compared on validation patients.
    `settings`, such as `arch`, `folds`, `epochs` and `seed`, override those in the TOML file
    `config`. Slides' features are kept in `<output>-features`, and the same call, after an
    interruption, goes on from its last epoch. `synthetic` marks the scores as those of generated
    data. It also takes `RunOptions`. `dry_run` returns the plan, and trains and writes nothing.
    """
    if not dry_run:
        require_train("Training")
    path, setup = new_bundle_path(output), Setup.taken_from(settings, RunOptions)
    given = with_config(config, settings)
    start = None if init is None else load(init).require("grade")
    archs = architectures(given.pop("arch", None), start, list(MIL_ARCHS), DEFAULT_MIL_ARCH)
    chosen = validated(lambda: GradeSettings(**given), config or "Training settings")
    sources = find_sources(data)
    first, *others = sources.values()
    slides = [name for name in first if all(name in other for other in others)]
    rows = labelled(setup.table(labels), slides, patient, target, where)
    if len(classes := {row.label for row in rows.values()}) < 2:
        raise TableError(
            f"{labels}: training needs two classes, but '{target}' has {len(classes)}."
        )
    column = column_name(target)
    trials = plan_trials(rows, members=chosen.members, folds=chosen.folds, seed=chosen.seed)

    extraction = Extraction(
        as_models(encoder or ()), tile_size, tile_mpp, tissue_finder, setup.icc or None
    )
    if dry_run:
        inputs = {name: first[name] for name in rows}
        return plans.for_grade(
            rows, trials, inputs, extraction, setup, chosen, len(archs) * len(sources)
        )
    if start and not all(isinstance(first[name], BagFile) for name in rows):
        extraction = _as_trained(extraction, start)
    with sole_writer(path):
        folder = Path(f"{path.absolute()}-features")
        cohorts = load_cohorts(sources, rows, extraction, folder, setup, synthetic)
        if start:
            cohorts = {
                name: (of, _continued(of, made, start)) for name, (of, made) in cohorts.items()
            }
        cohort, _ = next(iter(cohorts.values()))
        count = len(cohort.examples)
        say(f"Training on {column} ({', '.join(cohort.classes)}) of {count:,} slides.")

        from tfpath.train.grade import Study, train_grade_bundle

        notes = {"synthetic": synthetic, "failed_slides": len(rows) - count}
        study = Study(cohorts, archs, column, chosen, start, notes)
        return train_grade_bundle(study, path, setup.compute.cores)


def column_name(target: str) -> str:
    """The target names columns and files in every results folder."""
    column = re.sub(r"\W+", "_", target.casefold()).strip("_")
    if not 0 < len(column) <= 100 or column in (
        *COLUMN_ORDER,
        *LAST_COLUMNS,
        "plausible",
        "density",
    ):
        raise UsageError(f"results.csv has its own use for '{target}'. Rename that label column.")
    return column


def _as_trained(extraction: Extraction, init: Bundle) -> Extraction:
    """Slides must become the features that the starting model knows."""
    if (origin := init.manifest.origin) is None:
        raise UsageError(f"{init.path}: does not say how its features were made. Give such files.")
    carried = init if ENCODER_FILE in init.manifest.sha256 else None
    found = encoder_for(origin, next(iter(extraction.encoders), carried), init.path)
    if found is None:
        raise UsageError(f"{init.path}: was trained on {origin}. Pass that as --encoder.")
    if extraction.tiling(found.tiling) != found.tiling:
        raise UsageError(f"{init.path}: was trained on {origin}. Leave out the tile settings.")
    return Extraction([found.bundle], **dict(found.tiling))


def _continued(cohort: Cohort, encoder: Encoder | None, init: Bundle) -> Encoder | None:
    """Refuse features that the starting model would, and keep its encoder."""
    origin = encoder.origin if encoder else cohort.origin
    if cause := init.manifest.mismatch(cohort.feature_dim, origin, cohort.stated):
        raise UsageError(f"{init.path}: cannot start this training. The {cause}")
    if encoder is None and (known := init.manifest.origin):
        cohort.origin = known
        return encoder_for(known, init if ENCODER_FILE in init.manifest.sha256 else None, init.path)
    return encoder
