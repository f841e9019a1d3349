"""Scores for an instance segmentation. One that an image cannot define is NaN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

AP_THRESHOLDS = np.arange(50, 100, 5) / 100
REPORTED_THRESHOLDS = (0.5, 0.7)


@dataclass(frozen=True, eq=False)
class Overlaps:
    """How the objects of two label images meet. Areas are indexed by label, and 0 if absent."""

    true_areas: NDArray
    found_areas: NDArray
    true_labels: NDArray
    found_labels: NDArray
    shared: NDArray

    @classmethod
    def of(cls, truth: NDArray, found: NDArray) -> Overlaps:
        true_areas, found_areas = (np.bincount(labels.ravel()) for labels in (truth, found))
        true_areas[0] = found_areas[0] = 0
        both = (truth > 0) & (found > 0)
        pairs = truth[both].astype(np.int64) * len(found_areas) + found[both]
        pairs, shared = np.unique(pairs, return_counts=True)
        return cls(true_areas, found_areas, *np.divmod(pairs, len(found_areas)), shared)

    @property
    def unions(self) -> NDArray:
        return self.true_areas[self.true_labels] + self.found_areas[self.found_labels] - self.shared

    @property
    def ious(self) -> NDArray:
        return self.shared / self.unions

    def best(self, labels: NDArray, among: NDArray) -> NDArray:
        """Of the pairs `among`, keep the one of highest IoU for each of `labels`."""
        ranked = among[np.argsort(-self.ious[among], kind="stable")]
        return ranked[np.unique(labels[ranked], return_index=True)[1]]

    def matches(self, threshold: float) -> NDArray:
        """Pair objects one to one. From 0.5 up, only an exact tie leaves a choice."""
        pairs = self.best(self.true_labels, np.flatnonzero(self.ious >= threshold))
        return self.best(self.found_labels, pairs)


def aggregated_jaccard(overlaps: Overlaps) -> float:
    """AJI (Kumar et al., 2017)."""
    chosen = overlaps.best(overlaps.true_labels, np.arange(len(overlaps.shared)))
    missed = np.delete(overlaps.true_areas, overlaps.true_labels[chosen]).sum()
    unused = np.delete(overlaps.found_areas, overlaps.found_labels[chosen]).sum()
    return _ratio(overlaps.shared[chosen].sum(), overlaps.unions[chosen].sum() + missed + unused)


def score_instances(truth: NDArray, found: NDArray, scores: NDArray) -> dict[str, float]:
    """Score one image. `scores[i]` is the confidence in the found object with label `i + 1`."""
    overlaps = Overlaps.of(truth, found)
    true_count = int(np.count_nonzero(overlaps.true_areas))
    present = np.flatnonzero(overlaps.found_areas)
    ranked = present[np.argsort(-scores[present - 1], kind="stable")]
    total = true_count + len(ranked)
    result = {
        "aji": aggregated_jaccard(overlaps),
        "pq": _ratio(2 * overlaps.ious[overlaps.ious > 0.5].sum(), total),
    }
    precisions, accuracies = [], []
    for threshold in AP_THRESHOLDS:
        is_hit = np.isin(ranked, overlaps.found_labels[overlaps.matches(threshold)])
        hits = int(is_hit.sum())
        curve = np.cumsum(is_hit) / np.arange(1, len(ranked) + 1)
        envelope = np.maximum.accumulate(curve[::-1])[::-1]
        precisions.append(_ratio(envelope[is_hit].sum(), true_count))
        accuracies.append(_ratio(hits, total - hits))
        if threshold in REPORTED_THRESHOLDS:
            result |= {
                f"precision_{threshold:g}": _ratio(hits, len(ranked)),
                f"recall_{threshold:g}": _ratio(hits, true_count),
                f"f1_{threshold:g}": _ratio(2 * hits, total),
            }
    return result | {"map": float(np.mean(precisions)), "mean_accuracy": float(np.mean(accuracies))}


def mean_scores(per_image: list[dict[str, float]]) -> dict[str, float | None]:
    """Average each score over the images that define it; None if none does."""
    defined = {
        name: [scores[name] for scores in per_image if not np.isnan(scores[name])]
        for name in per_image[0]
    }
    return {name: float(np.mean(values)) if values else None for name, values in defined.items()}


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
