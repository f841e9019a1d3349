"""From cohorts to a grade bundle."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfpath.bundle.bundle import Bundle, load
from tfpath.bundle.checks import finish, synthetic_inputs
from tfpath.bundle.manifest import CARD_FILE, PREDICTIONS_FILE, Manifest
from tfpath.cohort.features import Bag
from tfpath.cohort.splits import Trial, plan_trials
from tfpath.cohort.tables import Cell, write_table
from tfpath.convert.export import count_parameters, library_versions
from tfpath.convert.grade import export_grade
from tfpath.files import atomic_folder, cache_key, stamp
from tfpath.models.mil import Ensemble
from tfpath.progress import say
from tfpath.report.scores import Scored
from tfpath.settings import REPORT_FILE
from tfpath.tasks.embed import Encoder
from tfpath.tasks.grade.columns import answer_cells, component_cells
from tfpath.tasks.grade.grader import Grader
from tfpath.tasks.grade.scoring import score_answers
from tfpath.tasks.seen import inherited_rows, seen_by
from tfpath.train.cohort import Cohort
from tfpath.train.report import (
    COMPARISON_FILE,
    inherited_licence,
    write_grade_card,
    write_training_report,
)
from tfpath.train.selection import Candidate, Result, run_trials
from tfpath.train.settings import GradeSettings
from tfpath.train.start import Start

type Cells = dict[str, dict[str, Cell]]


@dataclass(frozen=True)
class Study:
    """`cohorts` are the same slides from each source of features, by its name."""

    cohorts: dict[str, tuple[Cohort, Encoder | None]]
    archs: Sequence[str]
    target: str
    settings: GradeSettings
    init: Bundle | None
    data_notes: dict[str, Any]


def train_grade_bundle(study: Study, path: Path, workers: int) -> Bundle:
    """Fit, choose, calibrate and export. The test patients are seen only after all that."""
    settings, (cohort, _) = study.settings, next(iter(study.cohorts.values()))
    rows = {name: example.row for name, example in cohort.examples.items()}
    trials = plan_trials(rows, members=settings.members, folds=settings.folds, seed=settings.seed)
    components = cohort.components(_fitted(trials[-1])) if settings.component_weight else []
    candidates = [
        Candidate(Start(arch, of, components, settings, study.init), source, encoder)
        for source, (of, encoder) in study.cohorts.items()
        for arch in study.archs
    ]
    if unfair := seen_by(study.init, rows):
        say(f"The --init model has seen {len(unfair):,} of these slides, so they are not scored.")
    work = Path(f"{path.absolute()}-checkpoints-{_run_key(study)[:8]}")
    *folds, ranked = run_trials(candidates, trials, settings, unfair, work, workers)

    winner, fitted = ranked[0], _fitted(trials[-1])
    model, cohort = _ensemble(winner, trials[-1]), winner.candidate.start.cohort
    manifest = _manifest(study, winner, model, trials[-1])
    with atomic_folder(path) as folder:
        sample = min(cohort.examples.values(), key=lambda of: abs(of.tiles - 100)).features()
        export_grade(model, model.explain, sample, winner.candidate.encoder, manifest, folder)
        pooled = {
            name: best.cells(study.target, logs) | {"fold": number}
            for number, (best, *_) in enumerate(folds, start=1)
            for name, logs in best.tested.items()
        }
        cells = pooled | _answers(Bundle(folder, manifest), cohort, sorted(rows.keys() - pooled))
        splits = dict.fromkeys(rows, "val") | dict.fromkeys(fitted, "train")
        splits |= dict.fromkeys(pooled, "val") | dict.fromkeys(trials[-1].test or pooled, "test")
        splits |= dict.fromkeys(unfair, "train")

        def scored(of: Cells, title: str, use: str) -> dict[str, Scored]:
            fair = [(rows[name], row) for name, row in of.items() if name not in unfair]
            return {title.lower(): score_answers(manifest, fair, title, use)} if fair else {}

        crossed = f"each scored once, by the whole procedure run without its fold of {len(folds)}"
        held_out = {
            name: winner.cells(study.target, of) for name, of in winner.fit.held_out.items()
        }
        if pooled and trials[-1].test:
            sets = scored(pooled, "Validation", crossed)
        else:
            sets = scored(held_out, "Validation", "used to choose the epoch and to calibrate")
        tested = {name: cells[name] for name in trials[-1].test}
        sets |= scored(tested or pooled, "Test", "scored once" if tested else crossed)
        manifest.metrics = {name: of.metrics for name, of in sets.items()}

        table: list[dict[str, Cell]] = [
            {"slide": name, "patient": row.patient, "split": splits[name], "label": row.label}
            | {"predicted": cells[name].pop(study.target), **cells[name]}
            for name, row in rows.items()
        ]
        columns = list({column: None for row in table for column in row})
        table += inherited_rows(study.init, rows)
        write_table(folder / PREDICTIONS_FILE, table, columns)
        if len(ranked) > 1:
            manifest.training["comparison"] = compared = _comparison(
                study, ranked, unfair, manifest
            )
            write_table(folder / COMPARISON_FILE, compared, list(compared[0]))
        write_grade_card(folder / CARD_FILE, manifest)
        sections = [of.section for of in reversed(sets.values())]
        write_training_report(folder / REPORT_FILE, manifest, sections, winner.fit)
        mean, square = cohort.moments(fitted).mean(axis=1)
        moments = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))])
        finish(folder, manifest, synthetic_inputs(Bundle(folder, manifest), moments))
    shutil.rmtree(work)
    return load(path)


def _fitted(trial: Trial) -> list[str]:
    return sorted({name for of in trial.rounds for name in of.train})


def _run_key(study: Study) -> str:
    examples = [of for cohort, _ in study.cohorts.values() for of in cohort.examples.values()]
    return cache_key(
        [(of.file.name, of.row) for of in examples],
        list(map(stamp, dict.fromkeys(of.file.path for of in examples))),
        *(study.archs, study.settings, study.init and study.init.key),
    )


def _ensemble(result: Result, trial: Trial) -> Ensemble:
    start, slides = result.candidate.start, _fitted(trial)
    members = [start.blank() for _ in result.fit.kept]
    for member, weights in zip(members, result.fit.kept, strict=True):
        member.set_weights(weights)
    model = Ensemble(members, result.temperature, name=start.arch)
    means, mean_squares = start.cohort.moments(slides)
    model.novelty.adapt(means, mean_squares, start.cohort.patients(slides))
    return model


def _manifest(study: Study, result: Result, model: Ensemble, trial: Trial) -> Manifest:
    start, fitted = result.candidate.start, _fitted(trial)
    cohort = start.cohort
    low, median = np.quantile([cohort.examples[name].tiles for name in fitted], [0.05, 0.5])
    parts = {"train": fitted, "val": sorted(result.fit.held_out), "test": trial.test}
    manifest = Manifest(
        task="grade",
        arch=start.arch,
        target=study.target,
        classes=cohort.classes,
        components=start.components,
        parameters=count_parameters(model),
        feature_dim=cohort.feature_dim,
        stated_origins=cohort.stated,
        calibration={
            "patients": result.patients,
            "temperature": result.temperature,
            "plausible_floor": result.floor,
            "min_tiles": math.ceil(max(low / 2, median / 10)),
        },
        training=study.settings.model_dump(exclude={"licence"})
        | {
            "model": start.options,
            "learning_rate": study.settings.initial_learning_rate(cohort.feature_dim),
            "epochs_run": len(result.fit.history),
            "kept_epoch": result.fit.kept_epoch,
            "fine_tuned": study.init is not None,
        },
        data={part: cohort.summary(slides) for part, slides in parts.items()} | study.data_notes,
        licence=inherited_licence(study.settings.licence, study.init),
        libraries=library_versions(),
    )
    if cohort.origin:
        manifest.set_origin(cohort.origin)
    return manifest


def _answers(bundle: Bundle, cohort: Cohort, slides: Sequence[str]) -> Cells:
    """Run the exported model, as users will."""
    grader, manifest, cells = Grader(bundle), bundle.manifest, {}
    for name in slides:
        example = cohort.examples[name]
        said = grader.predict(Bag(example.features()), example.file)
        cells[name] = answer_cells(
            str(manifest.target), manifest.classes, said.probabilities, said.plausible
        ) | component_cells(manifest.components, said.components)
    return cells


def _comparison(
    study: Study, ranked: Sequence[Result], unfair: set[str], manifest: Manifest
) -> list[dict[str, Cell]]:
    rows: list[dict[str, Any]] = []
    for result in ranked:
        start, held_out = result.candidate.start, result.fit.held_out
        answered = [
            (start.cohort.examples[name].row, result.cells(study.target, held_out[name]))
            for name in sorted(held_out.keys() - unfair or held_out)
        ]
        metrics = score_answers(manifest, answered, "", "").metrics
        low, high = metrics["intervals"]["auc"] or (None, None)
        rows.append(
            {"arch": start.arch, "encoder": result.candidate.source, "chosen": not rows}
            | {f"val_{key}": metrics[key] for key in ("auc", "f1", "accuracy", "weighted_kappa")}
            | {"val_auc_low": low, "val_auc_high": high, "epoch": result.fit.kept_epoch}
        )
    return rows
