"""Exporting Mask R-CNN for one window at a time."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tfpath.bundle.manifest import FROM_PIXELS
from tfpath.convert.export import Outputs, export_network
from tfpath.convert.signatures import Serve, picture_signatures
from tfpath.models import MaskRCNN
from tfpath.slides.source import Rgb

BOX_TOLERANCE_PX, MASK_TOLERANCE = 0.05, 0.01
# Rounding can tip a near tie, or a score that is on a threshold.
UNMATCHED_SHARE, UNMATCHED_COUNT = 0.02, 2


def export_nuclei(model: MaskRCNN, windows: list[Rgb], folder: Path) -> list[str]:
    def of_one(network: Serve) -> Serve:
        return lambda images: {
            key: x for key, x in network(images).items() if key != "image_indices"
        }

    side_px = model.preset.window_px
    signatures = picture_signatures(lambda images: model(images), "images", side_px)
    return export_network(
        model,
        of_one(signatures[FROM_PIXELS][0]),  # One graph for both keeps the starter small.
        tf.TensorSpec((1, side_px, side_px, 3), tf.uint8, name="images"),
        [window[None] for window in windows],
        folder,
        signatures=signatures,
        lite_serve=of_one(model),
        agree=same_nuclei,
    )


def same_nuclei(first: Outputs, second: Outputs) -> bool:
    """Compare two sets of detections, in any order."""
    boxes, masks = ([np.asarray(of[key]) for of in (first, second)] for key in ("boxes", "masks"))
    ours, theirs = np.nonzero(np.abs(boxes[0][:, None] - boxes[1]).max(axis=2) < BOX_TOLERANCE_PX)
    alike = np.abs(masks[0][ours] - masks[1][theirs]).max(axis=(1, 2)) < MASK_TOLERANCE
    matched = min(len(set(rows[alike])) for rows in (ours, theirs))
    count = max(map(len, boxes))
    return count - matched <= max(UNMATCHED_SHARE * count, UNMATCHED_COUNT)
