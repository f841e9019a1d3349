"""Scoring a density model on labelled sections."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.cohort.labels import SlideLabel
from tfpath.parallel import map_in_order
from tfpath.report.scores import Scored, score_section
from tfpath.slides.source import Rgb
from tfpath.stats.classification import score


def classify(bundle: Bundle, images: Mapping[str, Rgb], workers: int) -> dict[str, NDArray]:
    """Return each section's probabilities, from the exported model."""
    network = bundle.model()
    answers = map_in_order(lambda image: network(images=image[None]), images.values(), workers)
    return {name: of["probabilities"][0] for name, of in zip(images, answers, strict=True)}


def score_sections(
    classes: list[str], rows: Sequence[SlideLabel], shares: Sequence[NDArray], title: str, use: str
) -> Scored:
    labels = np.array([classes.index(str(row.label)) for row in rows])
    probabilities, patients = np.array(shares, float), np.array([row.patient for row in rows])
    metrics = score(labels, probabilities, classes, patients=patients)
    return Scored(metrics, score_section(metrics, labels, probabilities, classes, title, use))
