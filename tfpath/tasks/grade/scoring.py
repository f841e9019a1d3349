"""Scoring class predictions against labels, and showing the scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfpath.bundle import Manifest
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.tables import Cell
from tfpath.report.content import Figure, Grid, Section, decimal
from tfpath.report.plots import class_plots
from tfpath.settings import COMPONENT_SCORES
from tfpath.stats.classification import score
from tfpath.tasks.grade.columns import SEPARATOR, probability_columns, suffix_of

TITLES = {
    "auc": "Macro AUC",
    "f1": "Macro F1",
    "accuracy": "Accuracy",
    "weighted_kappa": "Quadratic-weighted κ",
    "log_loss": "Cross-entropy",
    "coverage": "Share whose class was plausible",
    "plausible_classes": "Plausible classes per slide",
}
COMPONENT_METRICS = ("accuracy", "weighted_kappa")

type Answered = Sequence[tuple[SlideLabel, Mapping[str, Cell]]]


class Scored(NamedTuple):
    metrics: dict[str, Any]
    section: Section


def score_answers(manifest: Manifest, answered: Answered, title: str, use: str) -> Scored:
    """Score slides' cells, as `results.csv` has them. `use` says what these slides were for."""
    classes, target = manifest.classes, str(manifest.target)
    labels = np.array([classes.index(str(row.label)) for row, _ in answered])
    columns = probability_columns(target, classes)
    probabilities = np.array([[cells[name] for name in columns] for _, cells in answered], float)
    sets = [
        f"{SEPARATOR}{cells[f'plausible{suffix_of(target)}']}{SEPARATOR}" for _, cells in answered
    ]
    plausible = np.array([[f"{SEPARATOR}{c}{SEPARATOR}" in text for c in classes] for text in sets])
    patients = np.array([row.patient for row, _ in answered])
    metrics = score(labels, probabilities, classes, plausible=plausible, patients=patients)
    metrics["components"] = {
        name: scores for name in manifest.components if (scores := _score_component(name, answered))
    }
    plots = Figure(
        file=class_plots(labels, probabilities, classes, np.array(metrics["confusion"])),
        caption="ROC and calibration are of each class against the rest. A calibrated model lies "
        "on the diagonal.",
    )
    section = Section(
        title=title,
        answer=f"AUC {decimal(metrics['auc'])}, F1 {decimal(metrics['f1'])}",
        text=[
            f"{metrics['slides']:,} slides of {metrics['patients']:,} patients, {use}. In "
            "brackets are 95 % intervals, from resampling the patients."
        ],
        tables=[score_table("Scores", {title: metrics}), *_detail_tables(metrics, classes)],
        figures=[plots],
    )
    return Scored(metrics, section)


def score_table(caption: str, sets: Mapping[str, dict[str, Any]]) -> Grid:
    rows = [[title, *(stated(of, key) for of in sets.values())] for key, title in TITLES.items()]
    return Grid(caption=caption, header=["Score", *sets], rows=rows)


def stated(metrics: dict[str, Any], key: str, class_name: str | None = None) -> str:
    """Write a score with its interval."""
    value, interval = metrics[key], metrics["intervals"][key]
    if class_name is not None:
        value, interval = value[class_name], interval[class_name]
    if value is None or interval is None:
        return decimal(value)
    return f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"


def _score_component(name: str, answered: Answered) -> dict[str, Any]:
    known = [(row, cells) for row, cells in answered if name in row.components]
    if not known:
        return {}
    true = np.array([COMPONENT_SCORES.index(row.components[name]) for row, _ in known])
    said = np.array([[cells[name] == of for of in COMPONENT_SCORES] for _, cells in known], float)
    scores = score(true, said, COMPONENT_SCORES, patients=np.array([r.patient for r, _ in known]))
    return {key: scores[key] for key in ("slides", *COMPONENT_METRICS, "confusion")} | {
        "intervals": {key: scores["intervals"][key] for key in COMPONENT_METRICS}
    }


def _detail_tables(metrics: dict[str, Any], classes: list[str]) -> list[Grid]:
    by_class = Grid(
        caption="Each class against the rest, and what its slides were called",
        header=["True class", "AUC", "κ", *(f"Called {name}" for name in classes)],
        rows=[
            [
                name,
                *(stated(metrics, key, name) for key in ("auc_per_class", "kappa_per_class")),
                *map(str, counts),
            ]
            for name, counts in zip(classes, metrics["confusion"], strict=True)
        ],
    )
    components = Grid(
        caption="Nottingham's components",
        header=["Component", "Slides", *(TITLES[key] for key in COMPONENT_METRICS)],
        rows=[
            [name, f"{of['slides']:,}", *(stated(of, key) for key in COMPONENT_METRICS)]
            for name, of in metrics["components"].items()
        ],
    )
    return [table for table in (by_class, components) if table.rows]
