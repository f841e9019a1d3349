"""Scoring a spatial bundle's patients, and showing the scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.feature_table import FeatureTable
from tfpath.report.content import Figure, Grid, Section
from tfpath.report.plots import roc_plot
from tfpath.report.scores import Scored
from tfpath.stats.binary import THRESHOLD, binary_scores
from tfpath.tasks.spatial.ensemble import HighGradeModel, patient_means

TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "prevalence": "Prevalence",
    "fnr": "False negative rate",
    "fpr": "False positive rate",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "fdr": "False discovery rate",
    "for": "False omission rate",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "dor": "Diagnostic odds ratio",
    "f1": "F1",
}
ANSWER = "model"


def predict(model: HighGradeModel, table: FeatureTable, patients: NDArray) -> dict[str, NDArray]:
    """Return some patients' probabilities: the model's, and those of each family in it."""
    sections = table.spatial.of(patients)
    features = sections.columns(model.features)
    clinical = table.clinical.of(patients).columns(model.clinical)
    shares = {ANSWER: model.patients(features, sections.weights, sections.owners, clinical)}
    if model.clinical:
        by_section = model.family("spatial", features)
        shares["spatial alone"] = patient_means(by_section, sections.weights, sections.owners)
        shares["clinical alone"] = model.family("clinical", clinical)
    return shares


def score_patients(labels: NDArray, shares: Mapping[str, NDArray], title: str, use: str) -> Scored:
    metrics = binary_scores(labels == 1, shares[ANSWER])
    section = Section(
        title=title,
        answer=f"AUC {_shown(metrics['auc'], 3)}",
        text=[
            f"{len(labels):,} patients, {use}. One is called positive from a probability of "
            f"{THRESHOLD}. In brackets are 95 % intervals, from resampling the patients."
        ],
        tables=[binary_table("Scores", {title: metrics})],
    )
    if np.ptp(labels):
        section.figures.append(Figure(file=roc_plot(labels == 1, shares), caption="ROC curves."))
    return Scored(metrics, section)


def binary_table(caption: str, sets: Mapping[str, dict[str, Any]]) -> Grid:
    rows = [[title, *(stated(of, key) for of in sets.values())] for key, title in TITLES.items()]
    return Grid(caption=caption, header=["Score", *sets], rows=rows)


def stated(metrics: dict[str, Any], key: str) -> str:
    value, interval = _shown(metrics[key], 3), metrics["intervals"][key]
    if metrics[key] is None or interval is None:
        return value
    return f"{value} ({_shown(interval[0], 2)} to {_shown(interval[1], 2)})"


def _shown(value: float | str | None, decimals: int) -> str:
    return "undefined" if value is None else "∞" if value == "inf" else f"{value:.{decimals}f}"
