"""Classification metrics. One that the data cannot define is None."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
RESAMPLES_AT_ONCE = 100


def roc_auc(is_positive: NDArray[np.bool_], scores: NDArray) -> float | None:
    """Return the chance that a positive outscores a negative, with ties counting half."""
    with np.errstate(invalid="ignore"):
        return _defined(weighted_auc(is_positive, scores, np.ones((1, len(scores))))[0])


def roc_curve(is_positive: NDArray[np.bool_], scores: NDArray) -> tuple[NDArray, NDArray]:
    """Return the false and true positive rates at every threshold."""
    counts = _counts_by_score(is_positive, scores, np.ones((1, len(scores))))
    false, true = (np.append(0, count[0, ::-1].cumsum()) / count.sum() for count in counts)
    return false, true


def reliability(
    is_positive: NDArray[np.bool_], shares: NDArray, bins: int
) -> tuple[NDArray, NDArray]:
    """Return the mean probability and the observed frequency, in bins of equal counts."""
    parts = np.array_split(np.argsort(shares, kind="stable"), min(bins, len(shares)))
    stated, observed = (
        np.array([of[part].mean() for part in parts]) for of in (shares, is_positive)
    )
    return stated, observed


def score(
    labels: NDArray,
    probabilities: NDArray,
    classes: Sequence[str],
    *,
    plausible: NDArray[np.bool_] | None = None,
    patients: NDArray | None = None,
) -> dict[str, Any]:
    """Score predictions. `auc` and `f1` are plain means over the classes that define them.

    With `patients`, `intervals` has each score's 95 % interval, from resampling those.
    """

    def statistics(weights: NDArray) -> dict[str, NDArray]:
        return _statistics(labels, probabilities, classes, plausible, weights)

    def by_class(name: str, values: list) -> Any:
        return dict(zip(classes, values, strict=True)) if name.endswith("_class") else values[0]

    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (labels, probabilities.argmax(axis=1)), 1)
    scores = {"slides": len(labels)} | {
        name: by_class(name, list(map(_defined, np.ravel(values))))
        for name, values in statistics(np.ones((1, len(labels)))).items()
    }
    if patients is None:
        return scores | {"confusion": confusion.tolist()}
    names, owners = np.unique(patients, return_inverse=True)
    rng, chances = np.random.default_rng(0), np.full(len(names), 1 / len(names))
    batches = [
        statistics(rng.multinomial(len(names), chances, RESAMPLES_AT_ONCE)[:, owners].astype(float))
        for _ in range(RESAMPLES // RESAMPLES_AT_ONCE)
    ]
    intervals = {}
    for name in batches[0]:
        columns = np.concatenate([batch[name] for batch in batches]).reshape(RESAMPLES, -1).T
        intervals[name] = by_class(name, list(map(_interval, columns)))
    return scores | {
        "patients": len(names),
        "confusion": confusion.tolist(),
        "intervals": intervals,
    }


def _statistics(
    labels: NDArray,
    probabilities: NDArray,
    classes: Sequence[str],
    plausible: NDArray[np.bool_] | None,
    weights: NDArray,
) -> dict[str, NDArray]:
    """Compute every score once for each row of `weights`, which says how often a slide counts."""
    count, rows = len(classes), np.arange(len(labels))
    weights = weights / weights.sum(axis=1, keepdims=True)
    cells = labels * count + probabilities.argmax(axis=1)
    joint = np.array([np.bincount(cells, row, count**2) for row in weights]).reshape(
        -1, count, count
    )
    true, said, agreed = joint.sum(axis=2), joint.sum(axis=1), joint.diagonal(axis1=1, axis2=2)
    # Words have no order to weigh by, unless there are only two.
    is_numbered = all(name.isdecimal() for name in classes)
    ranks = np.array(list(map(int, classes)) if is_numbered else range(count))
    costs = np.subtract.outer(ranks, ranks) ** 2 * (is_numbered or count == 2)
    with np.errstate(invalid="ignore"), warnings.catch_warnings(action="ignore"):
        aucs = np.stack(
            [weighted_auc(labels == i, probabilities[:, i], weights) for i in range(count)], 1
        )
        by_chance = (true * (1 - said) + said * (1 - true)).round(12)
        # A class that is present but never predicted has a precision of 0, as in scikit-learn.
        precisions = agreed / np.where((said == 0) & (true > 0), 1, said)
        recalls, f1s = agreed / true, 2 * agreed / (true + said)
        statistics = {
            "auc": np.nanmean(aucs, axis=1),
            "f1": np.nanmean(f1s, axis=1),
            "precision": np.nanmean(precisions, axis=1),
            "recall": np.nanmean(recalls, axis=1),
            "accuracy": agreed.sum(axis=1),
            "weighted_kappa": 1
            - (joint * costs).sum(axis=(1, 2)) / ((true @ costs) * said).sum(axis=1),
            "log_loss": weights @ -np.log(np.maximum(probabilities[rows, labels], 1e-7)),
            "auc_per_class": aucs,
            "precision_per_class": precisions,
            "recall_per_class": recalls,
            "f1_per_class": f1s,
            "kappa_per_class": 1 - (true + said - 2 * agreed).round(12) / by_chance,
        }
    if is_numbered:
        statistics["within_one"] = (joint * (costs <= 1)).sum(axis=(1, 2))
    if plausible is not None:
        statistics["coverage"] = weights @ plausible[rows, labels]
        statistics["plausible_classes"] = weights @ plausible.sum(axis=1)
    return statistics


def _counts_by_score(is_positive: NDArray, scores: NDArray, weights: NDArray) -> list[NDArray]:
    """Weigh the negatives, and the positives, that have each distinct score, from the lowest."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    return [
        np.add.reduceat((weights * side)[:, order], starts, axis=1)
        for side in (~is_positive, is_positive)
    ]


def weighted_auc(is_positive: NDArray, scores: NDArray, weights: NDArray) -> NDArray:
    negatives, positives = _counts_by_score(is_positive, scores, weights)
    beaten = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
    return beaten / (positives.sum(axis=1) * negatives.sum(axis=1))


def _defined(value: float) -> float | None:
    return round(float(value), 12) if np.isfinite(value) else None


def _interval(values: NDArray) -> list[float] | None:
    defined = values[np.isfinite(values)]
    return np.quantile(defined, [0.025, 0.975]).round(4).tolist() if defined.size else None
