"""Scoring a tumour model on labelled tiles."""

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.parallel import map_in_order
from tfpath.report.scores import Scored, score_section
from tfpath.stats.classification import score
from tfpath.tasks.tumor.examples import Tiles
from tfpath.tasks.tumor.task import CLASSES, tumor_probabilities

BATCH_TILES = 32


def score_tiles(
    bundle: Bundle, tiles: Tiles, chosen: NDArray, title: str, use: str, workers: int
) -> Scored:
    network, parts = bundle.model(), np.array_split(chosen, -(-len(chosen) // BATCH_TILES))
    answers = map_in_order(
        lambda of: tumor_probabilities(network, tiles.images[of], bundle.manifest), parts, workers
    )
    tumor = np.concatenate(list(answers)).astype(float)
    labels, shares = tiles.labels[chosen], np.column_stack([1 - tumor, tumor])
    metrics = score(labels, shares, CLASSES, patients=tiles.patients(chosen))
    return Scored(metrics, score_section(metrics, labels, shares, CLASSES, title, use, "tiles"))
