"""Exporting Mask R-CNN for one window at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfpath.convert.export import Outputs, export_network
from tfpath.models import MaskRCNN
from tfpath.slides.source import Rgb

BOX_TOLERANCE_PX, MASK_TOLERANCE = 0.05, 0.01
# Rounding can tip a near tie, or a score that is on a threshold.
UNMATCHED_SHARE, UNMATCHED_COUNT = 0.02, 2


def export_nuclei(model: MaskRCNN, windows: list[Rgb], folder: Path) -> None:
    def serve(images: Any) -> Outputs:
        return {name: x for name, x in model(images).items() if name != "image_indices"}

    side_px = model.preset.window_px
    spec = tf.TensorSpec((1, side_px, side_px, 3), tf.uint8, name="images")
    samples = [window[None] for window in windows]
    export_network(model, serve, spec, samples, folder, agree=same_nuclei)


def same_nuclei(first: Outputs, second: Outputs) -> bool:
    """Compare two sets of detections, in any order."""
    boxes, masks = ([np.asarray(of[key]) for of in (first, second)] for key in ("boxes", "masks"))
    ours, theirs = np.nonzero(np.abs(boxes[0][:, None] - boxes[1]).max(axis=2) < BOX_TOLERANCE_PX)
    alike = np.abs(masks[0][ours] - masks[1][theirs]).max(axis=(1, 2)) < MASK_TOLERANCE
    matched = min(len(set(rows[alike])) for rows in (ours, theirs))
    count = max(map(len, boxes))
    return count - matched <= max(UNMATCHED_SHARE * count, UNMATCHED_COUNT)
