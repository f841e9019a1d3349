"""Exporting Mask R-CNN for one window at a time."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.bundle.manifest import FROM_PIXELS
from tfpath.convert.export import Outputs, export_network
from tfpath.convert.signatures import Serve, picture_signatures
from tfpath.models import MaskRCNN
from tfpath.slides.source import Rgb

BOX_TOLERANCE_PX, MASK_TOLERANCE = 0.05, 0.01
# Rounding can tip a near tie, or a score that is on a threshold.
UNMATCHED_SHARE, UNMATCHED_COUNT = 0.02, 2
# A confident model's proposals for one nucleus tie often, and each refines to nearly the same box.
# A fault in the conversion would move most nuclei.
TIED_SHARE, TIED_BOX_TOLERANCE_PX = 0.25, 1.0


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
    shifts_px = np.abs(boxes[0][:, None] - boxes[1]).max(axis=2)
    ours, theirs = np.nonzero(shifts_px < TIED_BOX_TOLERANCE_PX)
    exact = (shifts_px[ours, theirs] < BOX_TOLERANCE_PX) & (
        np.abs(masks[0][ours] - masks[1][theirs]).max(axis=(1, 2)) < MASK_TOLERANCE
    )
    count = max(map(len, boxes))

    def covers(pairs: tuple[NDArray, NDArray], missing_share: float) -> bool:
        matched = min(len(set(rows)) for rows in pairs)
        return count - matched <= max(missing_share * count, UNMATCHED_COUNT)

    return covers((ours, theirs), UNMATCHED_SHARE) and covers(
        (ours[exact], theirs[exact]), TIED_SHARE
    )
