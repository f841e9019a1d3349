"""The verbs that run over slides. Each returns one row per slide, as `results.csv` has them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from tfpath.batch.folder import ResultsFolder
from tfpath.batch.inputs import find_inputs
from tfpath.batch.record import columns_of
from tfpath.batch.run import Run
from tfpath.bundle import Bundle, load
from tfpath.bundle.manifest import ENCODER_FILE
from tfpath.cohort.labels import read_labels
from tfpath.errors import UsageError
from tfpath.files import PathLike, Paths
from tfpath.parallel import worker_count
from tfpath.progress import listing, say
from tfpath.settings import (
    DEFAULT_ENCODER,
    DEFAULT_TILE_MPP,
    DEFAULT_TILE_SIZE_PX,
    DEFAULT_TISSUE_FINDER,
    STARTER,
)
from tfpath.slides.discovery import find_slides
from tfpath.slides.slide import check_mpp, open_slide
from tfpath.slides.tiles import Tiling
from tfpath.tasks.density import DensityModelTask, DensityTask
from tfpath.tasks.embed import EmbedTask
from tfpath.tasks.grade import GradeTask
from tfpath.tasks.job import Task, input_name
from tfpath.tasks.nuclei import NucleiTask
from tfpath.tasks.tile import TileTask
from tfpath.workflows.bundles import Model, as_models, find_bundle
from tfpath.workflows.encoders import encoder_for, find_encoder
from tfpath.workflows.inputs import Names, split_names

if TYPE_CHECKING:
    from pandas import DataFrame

TASK_NAMES = ("tissue", "density", "nuclei", "grade")


class SlideOptions(TypedDict, total=False):
    """What every slide verb takes.

    `output` is the results folder; without it nothing is written. `mpp` is the slides' real
    microns per pixel, overriding their metadata. `labels` is a table that gives each slide's
    patient, in its usual column or in `patient`. `workers` is the number of threads.
    """

    output: PathLike | None
    mpp: float | None
    labels: PathLike | None
    patient: str | None
    workers: int | None


def analyze(
    slides: Paths,
    *,
    models: Model | Iterable[Model] = (),
    tasks: Names | None = None,
    encoder: Model | None = None,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    """Map the tissue, measure density, find nuclei, and run each model; or only `tasks`.

    `encoder` is for a grade model that names its own but does not carry it.
    """
    return run_tasks(slides, analysis_tasks(models, tasks, encoder), **options)


def density(
    slides: Paths, *, model: Model | None = None, **options: Unpack[SlideOptions]
) -> DataFrame:
    """Measure fibroglandular density, which needs no resolution. A `model` adds its own class."""
    classers = [] if model is None else [DensityModelTask(find_bundle(model))]
    return run_tasks(slides, [DensityTask(), *classers], **options)


def nuclei(
    slides: Paths, *, model: Model = STARTER, masks: bool = False, **options: Unpack[SlideOptions]
) -> DataFrame:
    """Find the nuclei in the tissue. `masks` adds a label image at the slide's own size."""
    if masks:
        _require_output(options)
    return run_tasks(slides, [NucleiTask(find_bundle(model), masks=masks)], **options)


def grade(
    slides: Paths, *, model: Model, encoder: Model | None = None, **options: Unpack[SlideOptions]
) -> DataFrame:
    """Run a grade bundle on slides or feature files."""
    return run_tasks(slides, grade_tasks([load(model)], encoder), features=True, **options)


def tile(
    slides: Paths,
    *,
    tile_size: int = DEFAULT_TILE_SIZE_PX,
    tile_mpp: float = DEFAULT_TILE_MPP,
    tissue_finder: str = DEFAULT_TISSUE_FINDER,
    images: bool = False,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    """Write the coordinates of the tissue tiles and, with `images`, the tiles as PNG files."""
    _require_output(options)
    tiling = Tiling.of(tile_size, tile_mpp, tissue_finder)
    return run_tasks(slides, [TileTask(tiling, images=images)], **options)


def embed(
    slides: Paths,
    *,
    encoder: Model = DEFAULT_ENCODER,
    tile_size: int = DEFAULT_TILE_SIZE_PX,
    tile_mpp: float = DEFAULT_TILE_MPP,
    tissue_finder: str = DEFAULT_TISSUE_FINDER,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    """Write each slide's tile features to `<output>/<slide>.h5`."""
    _require_output(options)
    paths = find_slides(slides)  # A wrong path should not wait for a conversion.
    task = EmbedTask(find_encoder(encoder, Tiling.of(tile_size, tile_mpp, tissue_finder)))
    return run_tasks(paths, [task], **options)


def info(path: PathLike, *, mpp: float | None = None) -> dict[str, Any]:
    """Describe a slide or a bundle."""
    if Path(path).is_dir() or path == STARTER:
        return find_bundle(path).info()
    with open_slide(find_slides(path)[0], mpp=mpp) as slide:
        return slide.info()


def grade_tasks(bundles: Sequence[Bundle], encoder: Model | None) -> list[GradeTask]:
    """Give each bundle its encoder: its own, or `encoder`, or the one in this machine's cache."""
    manifests = [bundle.require("grade").manifest for bundle in bundles]
    lacking = [of for of in manifests if of.origin and ENCODER_FILE not in of.sha256]
    if encoder is not None and not any(of.origin for of in manifests):
        raise UsageError(
            "--encoder is for a grade model that names its encoder, and none here does. To declare "
            "how a model's features were made, train it with --encoder and --tile-mpp."
        )
    tasks = []
    for bundle, manifest in zip(bundles, manifests, strict=True):
        given = encoder if manifest in lacking else (None if lacking else encoder) or bundle
        network = encoder_for(manifest.origin, given, bundle.path) if manifest.origin else None
        tasks.append(GradeTask(bundle, network))
    return tasks


def analysis_tasks(
    models: Model | Iterable[Model], names: Names | None, encoder: Model | None = None
) -> list[Task]:
    bundles = list(map(find_bundle, as_models(models)))
    detectors = [bundle for bundle in bundles if bundle.manifest.task == "nuclei"]
    classers = [bundle for bundle in bundles if bundle.manifest.task == "density"]
    graders = grade_tasks([of for of in bundles if of not in detectors + classers], encoder)
    targets = [name for of in graders for name in (of.target, *of.manifest.components)]
    targets += [bundle.manifest.task for bundle in detectors + classers]
    if repeated := {target for target in targets if targets.count(target) > 1}:
        raise UsageError(
            f"Two bundles predict '{min(repeated)}'. Run each into a folder of its own."
        )
    chosen = set(TASK_NAMES)
    if names is not None:
        chosen = set(split_names(names))
        if unknown := chosen.difference(TASK_NAMES):
            raise UsageError(
                f"No task is called '{min(unknown)}'. Choose from {', '.join(TASK_NAMES)}."
            )
        if "grade" in chosen and not graders:
            raise UsageError("The grade task needs --model. Train one with `tfpath train grade`.")
    return [
        *([DensityTask(), *map(DensityModelTask, classers)] if "density" in chosen else []),
        *([NucleiTask(*detectors or [find_bundle(STARTER)])] if "nuclei" in chosen else []),
        *(graders if "grade" in chosen else []),
    ]


def run_tasks(
    slides: Paths,
    tasks: Sequence[Task],
    *,
    features: bool = False,
    synthetic: bool = False,
    output: PathLike | None = None,
    mpp: float | None = None,
    labels: PathLike | None = None,
    patient: str | None = None,
    workers: int | None = None,
) -> DataFrame:
    check_mpp(mpp)
    inputs = find_inputs(slides, features=features)
    patients = {}
    if labels is not None:
        names = list(map(input_name, inputs))
        rows = read_labels(Path(labels), names, patient=patient).by_slide
        patients = {name: row.patient for name, row in rows.items() if row.patient}
        if unmatched := [name for name in names if name not in patients]:
            say(f"{labels} gives no patient for {len(unmatched):,} slides: {listing(unmatched)}.")
    folder = None if output is None else ResultsFolder(Path(output))
    run = Run(tasks, folder, mpp, worker_count(workers), patients, synthetic)
    results = [record.row() for record in run.over(inputs)]
    import pandas as pd  # Only now, so that its memory is not added to the slides'.

    table = pd.DataFrame(results, columns=columns_of(results))
    # A failed slide leaves gaps, which would otherwise turn counts and classes into floats.
    counts = table.columns.intersection(["sections", "tiles", "density_class", "nuclei"])
    return table.astype({"tissue_mm2": float} | dict.fromkeys(counts, "Int64"))


def _require_output(options: SlideOptions) -> None:
    if options.get("output") is None:
        raise UsageError("This writes files, so it needs a folder for them: pass output=.")
