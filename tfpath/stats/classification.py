"""Classification metrics. One that the data cannot define is None."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def roc_auc(is_positive: NDArray[np.bool_], scores: NDArray) -> float | None:
    """Return the chance that a positive outscores a negative, with ties counting half."""
    positives, negatives = scores[is_positive], np.sort(scores[~is_positive])
    if not (positives.size and negatives.size):
        return None
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(
        negatives, positives, "right"
    )
    return float(beaten.mean() / (2 * negatives.size))


def score(labels: NDArray, probabilities: NDArray, classes: Sequence[str]) -> dict[str, Any]:
    """Score predictions. `auc` and `f1` are plain means over the classes that define them."""
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (labels, probabilities.argmax(axis=1)), 1)
    totals = confusion.sum(axis=0) + confusion.sum(axis=1)
    aucs = {name: roc_auc(labels == i, probabilities[:, i]) for i, name in enumerate(classes)}
    defined = [auc for auc in aucs.values() if auc is not None]
    of_true_class = probabilities[np.arange(len(labels)), labels]
    return {
        "slides": len(labels),
        "auc": float(np.mean(defined)) if defined else None,
        "f1": float(np.mean(2 * confusion.diagonal()[totals > 0] / totals[totals > 0])),
        "accuracy": float(confusion.trace() / len(labels)),
        "log_loss": float(-np.log(np.maximum(of_true_class, 1e-7)).mean()),
        "auc_per_class": aucs,
        "confusion": confusion.tolist(),
    }
