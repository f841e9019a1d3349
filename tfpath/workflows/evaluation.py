"""`evaluate`: a bundle's scores on a cohort that it has not seen."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tfpath.batch.folder import ResultsFolder
from tfpath.batch.inputs import find_inputs
from tfpath.batch.run import Run
from tfpath.bundle import Bundle
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import comparable
from tfpath.errors import SlideError, TableError, UsageError
from tfpath.files import PathLike, Paths, write_text
from tfpath.progress import listing, say
from tfpath.report.content import Section
from tfpath.report.pages import write_sections
from tfpath.report.scores import Scored
from tfpath.settings import REPORT_FILE, SECTION_PX
from tfpath.tasks.density.scoring import classify, score_sections
from tfpath.tasks.grade import GradeTask
from tfpath.tasks.grade.scoring import score_answers
from tfpath.tasks.job import Input, input_name
from tfpath.tasks.seen import TrainingIds, seen_by
from tfpath.tasks.tumor.examples import ExampleReader
from tfpath.tasks.tumor.scoring import score_tiles
from tfpath.workers import Compute
from tfpath.workflows.analysis import grade_tasks
from tfpath.workflows.annotations import evaluate_nuclei
from tfpath.workflows.bundles import Model, find_bundle
from tfpath.workflows.high_grade import read_for_scoring, score_table_rows
from tfpath.workflows.inputs import Names, labelled
from tfpath.workflows.options import RunOptions, Setup
from tfpath.workflows.sections import Labelled, find_labelled, read_sections
from tfpath.workflows.tumor import Examples, find_examples, tiling_of

METRICS_FILE = "metrics.json"
# Of each class, from one slide.
SCORED_TILES = 200
USE = "none seen in training"

# The metrics, the report's sections, and notes on how far to trust them.
type Evaluation = tuple[dict[str, Any], list[Section], list[str]]


def evaluate(
    model: Model,
    data: Paths,
    *,
    output: PathLike | None = None,
    labels: PathLike | None = None,
    patient: str | None = None,
    target: str | None = None,
    where: Names = (),
    encoder: Model | None = None,
    classes: Names = (),
    positive: str | None = None,
    **options: Unpack[RunOptions],
) -> dict[str, Any]:
    """Score a bundle on a labelled cohort.

    Returns what `metrics.json` holds. `data` is whatever the bundle was trained on. `encoder` is
    for a grade bundle, `classes` for a nuclei one, and `positive` for a tumour one.
    """
    setup, bundle = Setup(options, RunOptions), find_bundle(model)
    setup.icc_as(bundle)
    labels = setup.table(labels)
    folder = None if output is None else ResultsFolder(Path(output))
    files = [folder.path / name for name in (METRICS_FILE, REPORT_FILE)] if folder else []
    if encoder and bundle.manifest.task != "grade":
        raise UsageError("--encoder is for grade models.")
    if bundle.manifest.task in ("nuclei", "tumor") and target:
        raise UsageError("--target is for grade, density and spatial models.")
    if (setup.compute.scheduler or setup.engine.delegate) and bundle.manifest.task != "grade":
        raise UsageError("Here, --scheduler and --delegate are for grade models.")
    if folder:
        folder.check_free(files)  # A clash should not wait for the slides.
    if bundle.manifest.task == "tumor":
        examples = find_examples(
            data, labels, patient or (None if labels else "slide"), positive, where, setup
        )
        metrics, sections, notes = _evaluate_tumor(bundle, examples, setup.compute)
    elif bundle.manifest.task == "spatial":
        table = read_for_scoring(bundle, data, labels, target, patient, where, setup)
        rows = {slide: SlideLabel(owner) for slide, owner in table.slides.items()}
        fresh = {rows[name].patient for name in _unseen(bundle, rows)}
        scored = score_table_rows(bundle, table, fresh, USE)
        metrics, sections, notes = _with_omissions(scored, bundle, rows, rows.keys())
    elif bundle.manifest.task == "nuclei":
        metrics, sections, notes = evaluate_nuclei(
            bundle, data, labels, patient, classes, where, setup
        )
    elif bundle.manifest.task == "density":
        found = find_labelled(data, labels, patient, target, where)
        _check_rows(found.rows, bundle, labels or "The folders")
        metrics, sections, notes = _evaluate_density(bundle, found, setup)
    else:
        (task,) = grade_tasks([bundle], encoder)
        if labels is None:
            raise UsageError("Scoring a grade model needs each slide's class: pass --labels.")
        inputs = {input_name(source): source for source in find_inputs(data, features=True)}
        rows = labelled(labels, inputs, patient, target or task.target, where)
        _check_rows(rows, bundle, labels)
        patients = {name: row.patient for name, row in rows.items()}
        run = Run(
            [task], folder, setup.readings(rows), setup.compute, patients, engine=setup.engine
        )
        metrics, sections, notes = _evaluate_grade(bundle, task, run, inputs, rows)
    if not TrainingIds(bundle).known:
        notes.append("The bundle does not name every patient that it was trained on.")
        metrics["seen_in_training"] = metrics["seen_in_training"] or "unknown"
    for note in notes:
        say(note)
    if folder:
        with folder.claiming(files):
            write_text(files[0], json.dumps(metrics, indent=2))
            title = f"Evaluation of {bundle.path.absolute().name}"
            write_sections(files[1], title, bundle.manifest.arch, sections, " ".join(notes))
    return metrics


def _check_rows(rows: dict[str, SlideLabel], bundle: Bundle, table: PathLike) -> None:
    """Spell each class as the model does, and refuse what cannot be scored."""
    known = {comparable(name): name for name in bundle.manifest.classes}
    if not rows:
        raise TableError(f"{table}: gives no slide a class.")
    if unknown := {str(r.label) for r in rows.values() if comparable(str(r.label)) not in known}:
        raise TableError(
            f"{table}: the model has no class {listing(sorted(unknown))}; its classes are "
            f"{', '.join(known.values())}. Choose rows with --where, or a column with --target."
        )
    if unnamed := [name for name, row in rows.items() if not row.patient]:
        raise TableError(f"{table}: gives no patient for {listing(unnamed)}. Fill those in.")
    rows.update(
        {name: replace(r, label=known[comparable(str(r.label))]) for name, r in rows.items()}
    )


def _evaluate_grade(
    bundle: Bundle, task: GradeTask, run: Run, inputs: dict[str, Input], rows: dict[str, SlideLabel]
) -> Evaluation:
    cells = {
        record.slide: record.tasks[task.name].values
        for record in run.over([inputs[name] for name in _unseen(bundle, rows)])
        if record.status == "ok"
    }
    _require_any(cells)
    answered = [(rows[name], values) for name, values in cells.items()]
    scored = score_answers(bundle.manifest, answered, "Scores", USE)
    flagged = sum(bool(values["needs_review"]) for values in cells.values())
    scored.metrics["needs_review"] = flagged
    scored.section.text.append(f"Of these slides, {flagged:,} were marked for review.")
    return _with_omissions(scored, bundle, rows, cells.keys())


def _evaluate_density(bundle: Bundle, found: Labelled, setup: Setup) -> Evaluation:
    paths = {name: found.paths[name] for name in _unseen(bundle, found.rows)}
    images = read_sections(paths, bundle.manifest.tile_size or SECTION_PX, setup)
    _require_any(shares := classify(bundle, images, setup.compute.cores))
    rows = [found.rows[name] for name in shares]
    scored = score_sections(bundle.manifest.classes, rows, list(shares.values()), "Scores", USE)
    if found.measured:
        scored.section.text.append("The true classes are tfpath's measurements, not pathologists'.")
    return _with_omissions(scored, bundle, found.rows, shares.keys())


def _evaluate_tumor(bundle: Bundle, examples: Examples, compute: Compute) -> Evaluation:
    fresh = set(_unseen(bundle, examples.rows))
    reader = ExampleReader(
        tiling_of(bundle), bundle.manifest.stain, examples.is_tumor, SCORED_TILES
    )
    tiles = reader.read(
        [of for of in examples.sources if of.name in fresh],
        examples.rows,
        examples.readings,
        compute,
    )
    scored = score_tiles(bundle, tiles, np.arange(len(tiles.labels)), "Scores", USE, compute.cores)
    return _with_omissions(scored, bundle, examples.rows, tiles.rows.keys())


def _unseen(bundle: Bundle, rows: dict[str, SlideLabel]) -> list[str]:
    if fresh := sorted(rows.keys() - seen_by(bundle, rows)):
        return fresh
    seen = {row.patient for row in rows.values()}
    raise UsageError(
        f"The model was trained on every one of these patients ({listing(sorted(seen))}), so no "
        "fair score can be given. Its own scores are in its report.html."
    )


def _require_any(answers: Collection[str]) -> None:
    if not answers:
        raise SlideError("None of the slides could be scored, for the reasons above.")


def _with_omissions(
    scored: Scored, bundle: Bundle, rows: dict[str, SlideLabel], answered: Collection[str]
) -> Evaluation:
    fresh = _unseen(bundle, rows)
    seen = sorted({row.patient for row in rows.values()} - {rows[name].patient for name in fresh})
    sections, notes = [scored.section], []
    if seen:
        notes.append(f"Patients seen in training, left out: {len(seen):,} ({listing(seen)}).")
        sections.append(Section(title="Patients seen in training", text=[", ".join(seen)]))
    if failed := [name for name in fresh if name not in answered]:
        notes.append(f"Slides that could not be scored: {len(failed):,} ({listing(failed)}).")
    return scored.metrics | {"seen_in_training": seen, "failed_slides": failed}, sections, notes
