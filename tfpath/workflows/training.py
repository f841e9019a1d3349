"""The `train` verbs: everything that can be checked is checked before any slide is read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfpath.batch.folder import ResultsFolder
from tfpath.batch.inputs import find_inputs
from tfpath.batch.record import COLUMN_ORDER
from tfpath.batch.run import Run
from tfpath.bundle import Bundle
from tfpath.cohort.features import BagFile
from tfpath.cohort.labels import SlideLabel, read_labels
from tfpath.cohort.splits import split_by_patient
from tfpath.errors import TableError, UsageError, validated
from tfpath.files import PathLike, Paths, is_vacant
from tfpath.parallel import worker_count
from tfpath.progress import listing, say
from tfpath.settings import (
    DEFAULT_ENCODER,
    DEFAULT_MIL_ARCH,
    DEFAULT_TILE_MPP,
    DEFAULT_TILE_SIZE_PX,
    ENCODER_REPOSITORIES,
)
from tfpath.slides.slide import check_mpp
from tfpath.slides.tiles import Tiling
from tfpath.tasks.embed import EmbedTask, Encoder, feature_path
from tfpath.tasks.job import Input, input_name
from tfpath.train.cohort import Cohort, load_cohort
from tfpath.train.settings import GradeSettings
from tfpath.workflows.encoders import find_encoder
from tfpath.workflows.extras import require_train


def train_grade(
    data: Paths,
    *,
    labels: PathLike,
    output: PathLike,
    target: str = "grade",
    patient: str | None = None,
    arch: str = DEFAULT_MIL_ARCH,
    encoder: PathLike | Bundle | None = None,
    tile_size: int | None = None,
    tile_mpp: float | None = None,
    mpp: float | None = None,
    workers: int | None = None,
    synthetic: bool = False,
    **settings: Any,
) -> Bundle:
    """Train a multiple-instance model on slides or feature files, and write it as a bundle.

    Slides' features are kept in `<output>-features`, so a second call does not compute them
    again. `synthetic` marks the scores as those of generated data. `settings` are `epochs`,
    `seed`, `patience`, `learning_rate`, `weight_decay` and `min_tile_share`.
    """
    require_train("Training")
    check_mpp(mpp)
    path = Path(output)
    if not is_vacant(path):
        raise UsageError(f"{path}: already exists. Choose another name with -o, or delete it.")
    chosen = validated(lambda: GradeSettings(arch=arch, **settings), "Training settings")
    inputs = {input_name(source): source for source in find_inputs(data, features=True)}
    rows = _labelled(Path(labels), inputs, patient, target)
    column = _column_name(target)
    split_by_patient(rows, chosen.seed)

    from tfpath.models import MIL_MODELS
    from tfpath.train.grade import train_grade_bundle

    if arch not in MIL_MODELS:
        raise UsageError(f"No grade model is called '{arch}'. Choose {' or '.join(MIL_MODELS)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    files = {name: source for name in rows if isinstance(source := inputs[name], BagFile)}
    network, failed = None, 0
    if slides := [inputs[name] for name in rows if name not in files]:
        network = find_encoder(encoder or DEFAULT_ENCODER, _tiling(tile_size, tile_mpp))
        folder = ResultsFolder(Path(f"{path.absolute()}-features"))
        say(f"Features and tissue maps go to {folder.path}.")
        run = Run([EmbedTask(network)], folder, mpp, worker_count(workers), synthetic=synthetic)
        for record in run.over(slides):
            failed += record.status == "failed"
            if record.status == "ok":
                files[record.slide] = BagFile(feature_path(folder.slide_folder(record.slide)))
    cohort = load_cohort(files, rows, chosen.seed)
    network = network or _encoder_of(cohort, encoder, tile_size, tile_mpp)
    parts = (f"{len(examples):,} {part}" for part, examples in cohort.parts.items())
    say(f"Training {arch} on {column} ({', '.join(cohort.classes)}); slides: {', '.join(parts)}.")
    notes = {"synthetic": synthetic, "failed_slides": failed + len(cohort.unreadable)}
    return train_grade_bundle(
        cohort, chosen, path, target=column, encoder=network, data_notes=notes
    )


def _labelled(
    path: Path, inputs: Mapping[str, Input], patient: str | None, target: str
) -> dict[str, SlideLabel]:
    labels = read_labels(path, inputs, patient=patient, target=target)
    left_out = {
        "Rows without a file": labels.rows_without_file,
        "Files without a row": [name for name in inputs if name not in labels.by_slide],
        f"Slides without a {target}": [
            name for name, row in labels.by_slide.items() if not row.label
        ],
    }
    for reason, names in left_out.items():
        if names:
            say(f"{reason}, left out: {len(names):,} ({listing(names, 3)}).")
    rows = {name: row for name, row in labels.by_slide.items() if row.label}
    if len(classes := {str(row.label) for row in rows.values()}) < 2:
        raise TableError(f"{path}: training needs two classes, but '{target}' has {len(classes)}.")
    return rows


def _column_name(target: str) -> str:
    """The target names columns and files in every results folder."""
    column = re.sub(r"\W+", "_", target.casefold()).strip("_")
    if not column or column in COLUMN_ORDER:
        raise UsageError(f"results.csv has its own use for '{target}'. Rename that label column.")
    return column


def _tiling(tile_size: int | None, tile_mpp: float | None) -> Tiling:
    return Tiling.of(
        DEFAULT_TILE_SIZE_PX if tile_size is None else tile_size,
        DEFAULT_TILE_MPP if tile_mpp is None else tile_mpp,
    )


def _encoder_of(
    cohort: Cohort, encoder: PathLike | Bundle | None, tile_size: int | None, tile_mpp: float | None
) -> Encoder | None:
    """Find the encoder behind feature files: the one that they record, or the one declared."""
    if origin := cohort.origin:
        if encoder is None and origin.encoder not in ENCODER_REPOSITORIES:
            return None
        tiling = Tiling.of(tile_size or origin.tile_size, tile_mpp or origin.tile_mpp)
        found = find_encoder(encoder or origin.encoder, tiling)
        if found.origin != origin:
            raise UsageError(f"The feature files are from {origin}, not from {found.origin}.")
        return found
    if encoder is None and tile_mpp is None:
        return None
    if encoder is None or tile_mpp is None:
        raise UsageError(
            "To declare how these features were made, pass both --encoder and --tile-mpp."
        )
    found = find_encoder(encoder, _tiling(tile_size, tile_mpp))
    if found.manifest.feature_dim != cohort.feature_dim:
        raise UsageError(
            f"The features are {cohort.feature_dim} wide, but {found.origin.encoder}'s are "
            f"{found.manifest.feature_dim}."
        )
    return found
