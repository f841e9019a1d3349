"""Showing a classifier's scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfpath.report.content import Figure, Grid, Section, decimal
from tfpath.report.plots import class_plots

TITLES = {
    "auc": "Macro AUC",
    "f1": "Macro F1",
    "precision": "Macro precision",
    "recall": "Macro recall",
    "accuracy": "Accuracy",
    "within_one": "Accuracy within one class",
    "weighted_kappa": "Quadratic-weighted κ",
    "log_loss": "Cross-entropy",
    "coverage": "Share whose class was plausible",
    "plausible_classes": "Plausible classes per slide",
}
BY_CLASS = {"auc": "AUC", "kappa": "κ", "precision": "Precision", "recall": "Recall", "f1": "F1"}


class Scored(NamedTuple):
    metrics: dict[str, Any]
    section: Section


def score_section(
    metrics: dict[str, Any],
    labels: NDArray,
    probabilities: NDArray,
    classes: Sequence[str],
    title: str,
    use: str,
    unit: str = "slides",
) -> Section:
    """`use` says what these slides were for."""
    by_class = Grid(
        caption="Each class against the rest",
        header=["Class", *BY_CLASS.values()],
        rows=[
            [name, *(stated(metrics, f"{key}_per_class", name) for key in BY_CLASS)]
            for name in classes
        ],
    )
    plots = Figure(
        file=class_plots(labels, probabilities, classes, np.array(metrics["confusion"])),
        caption="The confusion matrix; then ROC and calibration, of each class against the rest. "
        "A calibrated model lies on the diagonal.",
    )
    return Section(
        title=title,
        answer=f"AUC {decimal(metrics['auc'])}, F1 {decimal(metrics['f1'])}",
        text=[
            f"{metrics['slides']:,} {unit} of {metrics['patients']:,} patients, {use}. In "
            "brackets are 95 % intervals, from resampling the patients."
        ],
        tables=[score_table("Scores", {title: metrics}), by_class],
        figures=[plots],
    )


def score_table(caption: str, sets: Mapping[str, dict[str, Any]]) -> Grid:
    rows = [
        [title, *(stated(of, key) for of in sets.values())]
        for key, title in TITLES.items()
        if all(key in of for of in sets.values())
    ]
    return Grid(caption=caption, header=["Score", *sets], rows=rows)


def stated(metrics: dict[str, Any], key: str, class_name: str | None = None) -> str:
    """Write a score with its interval."""
    value, interval = metrics[key], metrics["intervals"][key]
    if class_name is not None:
        value, interval = value[class_name], interval[class_name]
    if value is None or interval is None:
        return decimal(value)
    return f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"
