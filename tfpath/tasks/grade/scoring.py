"""Scoring class predictions against labels, and showing the scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfpath.bundle import Manifest
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.tables import Cell
from tfpath.report.content import Grid
from tfpath.report.scores import TITLES, Scored, score_section, stated
from tfpath.settings import COMPONENT_SCORES
from tfpath.stats.classification import score
from tfpath.tasks.grade.columns import SEPARATOR, probability_columns, suffix_of

COMPONENT_METRICS = ("accuracy", "weighted_kappa")

type Answered = Sequence[tuple[SlideLabel, Mapping[str, Cell]]]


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
    section = score_section(metrics, labels, probabilities, classes, title, use)
    if metrics["components"]:
        section.tables.append(_component_table(metrics["components"]))
    return Scored(metrics, section)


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


def _component_table(scores: dict[str, dict[str, Any]]) -> Grid:
    return Grid(
        caption="Nottingham's components",
        header=["Component", "Slides", *(TITLES[key] for key in COMPONENT_METRICS)],
        rows=[
            [name, f"{of['slides']:,}", *(stated(of, key) for key in COMPONENT_METRICS)]
            for name, of in scores.items()
        ],
    )
