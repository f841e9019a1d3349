"""The main job on generated sections."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfpath.batch.folder import ResultsFolder
from tfpath.bundle import Bundle, load
from tfpath.cohort.tables import write_table
from tfpath.errors import UsageError
from tfpath.extras import can_train
from tfpath.files import PathLike
from tfpath.parallel import map_in_order
from tfpath.progress import progress_bar, say
from tfpath.settings import DEFAULT_DEMO_OUTPUT, DEFAULT_TILE_MPP
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section
from tfpath.workflows.analysis import analysis_tasks
from tfpath.workflows.slides import run_tasks
from tfpath.workflows.training import train_grade

if TYPE_CHECKING:
    from pandas import DataFrame

PATIENTS_PER_GRADE = 10
SECTIONS: dict[str, dict[str, Any]] = {
    "synthetic-fatty-grade-1": {"grade": 1, "dense_share": 0.2},
    "synthetic-mixed-grade-2": {"grade": 2, "dense_share": 0.45},
    "synthetic-dense-grade-3": {"grade": 3, "dense_share": 0.85, "pen": True},
}


def demo(*, output: PathLike = DEFAULT_DEMO_OUTPUT) -> DataFrame:
    """Analyse three generated sections. With the train extra, first train a grade model."""
    folder = ResultsFolder(Path(output))
    work = folder.path / "synthetic-data"
    with folder.writing([work]):
        frames = {
            name: options | {"width_um": 2000, "height_um": 1500}
            for name, options in SECTIONS.items()
        }
        slides = _generate(work / "slides", frames, first_seed=0)
        models = _grade_model(work)
    return run_tasks(slides, analysis_tasks(models, None), output=output, synthetic=True)


def _grade_model(work: Path) -> list[Bundle]:
    if (work / "model").exists():
        return [load(work / "model")]
    if not can_train():
        say("To see a grade model trained and run as well: pip install '.[train]'")
        return []
    cohort = {
        f"patient-{grade}{index:02d}": {
            "grade": grade,
            "width_um": 680,
            "height_um": 680,
            "dense_share": 0.3 + 0.07 * index,
        }
        for grade in (1, 2, 3)
        for index in range(PATIENTS_PER_GRADE)
    }
    rows = [{"slide": name, "patient": name, "grade": of["grade"]} for name, of in cohort.items()]
    write_table(work / "labels.csv", rows, list(rows[0]))
    slides = _generate(work / "cohort", cohort, first_seed=len(SECTIONS))
    try:
        options: dict[str, Any] = {"labels": work / "labels.csv", "output": work / "model"}
        train_grade(slides, encoder="mobilenetv2", epochs=30, synthetic=True, **options)
        return [load(work / "model")]
    except UsageError as error:  # With no network, the encoder cannot be fetched.
        say(f"Going on without a grade model. {error}")
        return []


def _generate(folder: Path, sections: dict[str, dict[str, Any]], first_seed: int) -> list[Path]:
    def write(numbered: tuple[int, str]) -> Path:
        seed, name = numbered
        path = folder / f"{name}.svs"
        if not path.exists():
            image = synthetic_section(mpp=DEFAULT_TILE_MPP, seed=seed, **sections[name]).image
            write_image(path, image, mpp=DEFAULT_TILE_MPP)
        return path

    paths = []
    with progress_bar("Generating sections", len(sections), "slides") as advance:
        for path in map_in_order(write, enumerate(sections, first_seed), None):
            paths.append(path)
            advance(1)
    return paths
