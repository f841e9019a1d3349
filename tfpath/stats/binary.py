"""The fifteen scores of a test that says yes or no."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfpath.stats.classification import RESAMPLES, weighted_auc

THRESHOLD = 0.5


def binary_scores(is_positive: NDArray[np.bool_], probabilities: NDArray) -> dict[str, Any]:
    """Score one row per patient, with 95 % intervals from resampling them.

    0/0 is None. Any other division by zero is the text "inf", as JSON has no such number.
    """
    count, called = len(probabilities), probabilities >= THRESHOLD
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws])
    tp, fn, fp, tn = (
        weights @ (true & said)
        for true in (is_positive, ~is_positive)
        for said in (called, ~called)
    )
    with np.errstate(all="ignore"):
        sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
        fnr, fpr = fn / (tp + fn), fp / (tn + fp)
        scores = {
            "auc": weighted_auc(is_positive, probabilities, weights),
            "accuracy": (tp + tn) / count,
            "sensitivity": sensitivity,
            "specificity": specificity,
            "prevalence": (tp + fn) / count,
            "fnr": fnr,
            "fpr": fpr,
            "ppv": tp / (tp + fp),
            "npv": tn / (tn + fn),
            "fdr": fp / (tp + fp),
            "for": fn / (tn + fn),
            "lr_positive": sensitivity / fpr,
            "lr_negative": fnr / specificity,
            "dor": sensitivity / fpr / (fnr / specificity),
            "f1": 2 * tp / (2 * tp + fp + fn),
        }
    return {name: _stored(values[0]) for name, values in scores.items()} | {
        "patients": count,
        "confusion": [[int(tn[0]), int(fp[0])], [int(fn[0]), int(tp[0])]],
        "intervals": {name: _interval(values[1:]) for name, values in scores.items()},
    }


def _stored(value: float) -> float | str | None:
    return None if math.isnan(value) else "inf" if math.isinf(value) else round(float(value), 12)


def _interval(values: NDArray) -> list[float | str | None] | None:
    if not (defined := values[~np.isnan(values)]).size:
        return None
    with warnings.catch_warnings(action="ignore"):
        return list(map(_stored, np.quantile(defined, [0.025, 0.975], method="nearest")))
