"""The verbs that run over slides. Each returns one row per slide, as `results.csv` has them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tfpath.batch.folder import ResultsFolder, section_rows
from tfpath.batch.inputs import find_centroids, find_inputs
from tfpath.batch.record import columns_of
from tfpath.batch.run import Run
from tfpath.bundle import Bundle, load
from tfpath.cohort.feature_table import clinical_values
from tfpath.cohort.labels import read_labels
from tfpath.errors import UsageError
from tfpath.files import PathLike, Paths
from tfpath.progress import listing, say
from tfpath.settings import (
    DEFAULT_ENCODER,
    DEFAULT_TILE_MPP,
    DEFAULT_TILE_SIZE_PX,
    DEFAULT_TISSUE_FINDER,
    STARTER,
)
from tfpath.slides.discovery import find_slides
from tfpath.slides.slide import open_slide
from tfpath.slides.tiles import Tiling
from tfpath.tasks.density import DensityModelTask, DensityTask
from tfpath.tasks.embed import EmbedTask
from tfpath.tasks.job import Input, Task, input_name
from tfpath.tasks.spatial import HighGradeTask
from tfpath.tasks.tile import TileTask
from tfpath.workflows.analysis import analysis_tasks, grade_tasks
from tfpath.workflows.bundles import Model, as_models, find_bundle
from tfpath.workflows.encoders import find_encoder
from tfpath.workflows.inputs import Names
from tfpath.workflows.options import Setup, SlideOptions
from tfpath.workflows.tables import as_frame

if TYPE_CHECKING:
    from pandas import DataFrame


def analyze(
    slides: Paths,
    *,
    models: Model | Iterable[Model] = (),
    tasks: Names | None = None,
    encoder: Model | None = None,
    malignant: str | None = None,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    """Map the tissue, check focus, measure density, find and describe nuclei, and run each model.

    `tasks` picks some of those. `encoder` is for a grade model that names its own but does not
    carry it. `malignant` is the class of nuclei that the spatial features use.
    """
    return run_tasks(slides, analysis_tasks(models, tasks, encoder, malignant=malignant), **options)


def density(
    slides: Paths, *, model: Model | None = None, **options: Unpack[SlideOptions]
) -> DataFrame:
    """Measure fibroglandular density, which needs no resolution. A `model` adds its own class."""
    classers = [] if model is None else [DensityModelTask(find_bundle(model))]
    return run_tasks(slides, [DensityTask(), *classers], **options)


def nuclei(
    slides: Paths,
    *,
    model: Model | Iterable[Model] = (),
    masks: bool = False,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    """Find the nuclei in the tissue, or in a tumour model's bed, by default with the starter.

    `masks` adds a label image at the slide's own size.
    """
    if masks:
        _require_output(options)
    return run_tasks(slides, analysis_tasks(_for_nuclei(model), "nuclei", masks=masks), **options)


def spatial(
    slides: Paths,
    *,
    models: Model | Iterable[Model] = (),
    malignant: str | None = None,
    all_features: bool = False,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    """Describe how nuclei are arranged, from slides or tables of centroids, in a row per section.

    `models` are a nuclei bundle and a tumour bundle. `malignant` is the class of nuclei to use.
    `all_features` gives 60 for the paper's 52. A slide that failed has a row with no section.
    """
    tasks = analysis_tasks(
        _for_nuclei(models), "spatial", malignant=malignant, every_feature=all_features
    )
    inputs = find_centroids(slides, options.get("sheet"))
    records = (run := plan_run(inputs, tasks, options)).over(inputs)
    rows = [
        {
            "slide": record.slide,
            "status": record.status if found or record.status != "ok" else "failed",
            "message": record.message,
        }
        | row
        for record in records
        for found in [section_rows([record])]
        for row in found or [{}]
    ]
    return as_frame(
        rows, list({column: None for row in rows for column in row}), records, run.folder
    )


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
    tiling = Tiling.of(tile_size, tile_mpp, tissue_finder, Setup(options).icc)
    task = EmbedTask(find_encoder(encoder, tiling))
    return run_tasks(paths, [task], **options)


def info(path: PathLike, *, mpp: float | None = None) -> dict[str, Any]:
    """Describe a slide or a bundle."""
    if Path(path).is_dir() or path == STARTER:
        return find_bundle(path).info()
    with open_slide(find_slides(path)[0], mpp=mpp) as slide:
        return slide.info()


def run_tasks(
    slides: Paths,
    tasks: Sequence[Task],
    *,
    features: bool = False,
    synthetic: bool = False,
    **options: Unpack[SlideOptions],
) -> DataFrame:
    inputs = find_inputs(slides, features=features)
    records = (run := plan_run(inputs, tasks, options, synthetic)).over(inputs)
    rows = [record.row() for record in records]
    return as_frame(rows, columns_of(rows), records, run.folder)


def plan_run(
    inputs: Sequence[Input], tasks: Sequence[Task], options: SlideOptions, synthetic: bool = False
) -> Run:
    setup, names, patients = Setup(options), list(map(input_name, inputs)), {}
    if labels := setup.table(options.get("labels")):
        stated = read_labels(labels, names, patient=options.get("patient"))
        patients = {name: row.patient for name, row in stated.by_slide.items() if row.patient}
        if unmatched := [name for name in names if name not in patients]:
            say(f"{labels} gives no patient for {len(unmatched):,} slides: {listing(unmatched)}.")
        for task in tasks:
            if isinstance(task, HighGradeTask):
                task.clinical = clinical_values(stated.table, names, task.model.clinical)
    folder = None if (output := options.get("output")) is None else ResultsFolder(Path(output))
    return Run(
        tasks, folder, setup.readings(names), setup.compute, patients, synthetic, setup.engine
    )


def _for_nuclei(models: Model | Iterable[Model]) -> list[Bundle]:
    bundles = map(find_bundle, as_models(models))
    return [of if of.manifest.task == "tumor" else of.require("nuclei") for of in bundles]


def _require_output(options: SlideOptions) -> None:
    if options.get("output") is None:
        raise UsageError("This writes files, so it needs a folder for them: pass output=.")
