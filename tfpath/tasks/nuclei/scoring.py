"""Scoring a detector on annotated images, and showing where it errs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.progress import progress_bar
from tfpath.report.content import Figure, Grid, Section, decimal
from tfpath.report.pictures import css_colour, data_address, fit
from tfpath.slides.tissue.masks import rescale
from tfpath.stats.segmentation import mean_scores, score_instances
from tfpath.tasks.nuclei.detector import Detector
from tfpath.tasks.nuclei.found import Nuclei
from tfpath.tasks.nuclei.truth import Truth

SCORE_TITLES = {
    "aji": "AJI",
    "pq": "PQ",
    "map": "mAP",
    **{
        f"{name}_{iou}": f"{name.capitalize()} at {iou}"
        for iou in (0.5, 0.7)
        for name in ("precision", "recall", "f1")
    },
}
TRUE_RGB, FOUND_RGB = (255, 235, 60), (0, 200, 255)


class Evaluation(NamedTuple):
    """`metrics` are means over images, and hold no image's name."""

    metrics: dict[str, Any]
    per_image: list[dict[str, Any]]
    figures: list[Figure]


def detect(detector: Detector, truth: Truth, workers: int | None = None) -> tuple[Nuclei, NDArray]:
    found = detector.everywhere(truth.slide(), workers)
    return found, found.label_image(*truth.instances.shape[::-1])


def evaluate(detector: Detector, truths: Sequence[Truth], workers: int | None = None) -> Evaluation:
    overall = []
    per_class: dict[str, list[dict[str, float]]] = {}
    with progress_bar("Scoring", len(truths), "images") as advance:
        for truth in truths:
            found, labels = detect(detector, truth, workers)
            overall.append(score_instances(truth.instances, labels, found.scores))
            if set(truth.classes) & set(detector.classes):
                for name, scores in _class_scores(detector, truth, found, labels).items():
                    per_class.setdefault(name, []).append(scores)
            advance(1)
    metrics = {"images": len(truths), "nuclei": sum(len(truth.classes) for truth in truths)}
    ranked = [
        i for i in np.argsort([-s["aji"] for s in overall]) if not np.isnan(overall[i]["aji"])
    ]
    places = {len(ranked) // 2: "Median", len(ranked) - 1: "Worst", 0: "Best"} if ranked else {}
    return Evaluation(
        metrics
        | mean_scores(overall)
        | {"per_class": {name: mean_scores(scores) for name, scores in per_class.items()}},
        [{"slide": t.name} | mean_scores([s]) for t, s in zip(truths, overall, strict=True)],
        [
            _figure(detector, truths[ranked[at]], kind, overall[ranked[at]]["aji"])
            for at, kind in sorted(places.items())
        ],
    )


def _class_scores(
    detector: Detector, truth: Truth, found: Nuclei, labels: NDArray
) -> dict[str, dict[str, float]]:
    """Score each class alone. What was found on a nucleus of unknown class is no error."""
    unknown = np.array([False, *(name is None for name in truth.classes)])[truth.instances]
    areas = np.bincount(labels.ravel(), minlength=len(found) + 1)
    judged = np.bincount(labels[unknown], minlength=len(found) + 1) <= areas / 2
    scores = {}
    for index, name in enumerate(detector.classes):
        is_true = np.array([False, *(own == name for own in truth.classes)])
        is_found = np.append(False, found.classes == index) & judged
        scores[name] = score_instances(
            truth.instances * is_true[truth.instances], labels * is_found[labels], found.scores
        )
    return scores


def _figure(detector: Detector, truth: Truth, kind: str, aji: float) -> Figure:
    image = fit(truth.image)
    for labels, colour in ((truth.instances, TRUE_RGB), (detect(detector, truth)[1], FOUND_RGB)):
        shown = rescale(labels.astype(np.float32), image.shape[:2])
        image[cv2.morphologyEx(shown, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0] = colour
    return Figure(
        file=data_address(image, truth.image.shape[1] * truth.resolution.x_mpp),
        caption=f"{kind}: {truth.name}, AJI {aji:.3f}.",
        legend={"annotated": css_colour(TRUE_RGB), "found": css_colour(FOUND_RGB)},
    )


def score_table(caption: str, rows: dict[str, dict[str, Any]]) -> Grid:
    return Grid(
        caption=caption,
        header=["", *SCORE_TITLES.values()],
        rows=[[name, *(decimal(row[key]) for key in SCORE_TITLES)] for name, row in rows.items()],
    )


def evaluation_section(title: str, evaluation: Evaluation) -> Section:
    metrics = evaluation.metrics
    return Section(
        title=title,
        answer=f"AJI {decimal(metrics['aji'])}, PQ {decimal(metrics['pq'])}",
        text=[f"{metrics['nuclei']:,} annotated nuclei in {metrics['images']:,} images."],
        tables=[score_table("Means over images", {"All nuclei": metrics} | metrics["per_class"])],
        figures=evaluation.figures,
    )
