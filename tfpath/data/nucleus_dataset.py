"""Random crops of annotated images, as Mask R-CNN trains on them."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.data.augment import vary_appearance
from tfpath.data.prefetching import prefetched
from tfpath.errors import UsageError
from tfpath.parallel import worker_count
from tfpath.slides.source import WHITE, resize
from tfpath.tasks.nuclei.truth import Truth

# Labels are kept this much finer than the crop, so that masks learn edges within a pixel.
LABEL_ZOOM = 2
# A smaller sliver of a nucleus, in label pixels, cannot be recognised.
MIN_AREA_PX = 16
# Crops reach a little past an image, as windows do, and so that its rim is seen often enough.
EDGE_CLEARANCE = 0.35
UNKNOWN_CLASS = -1


def nuclei(
    truths: Sequence[Truth],
    *,
    classes: Sequence[str] = (),
    tile_mpp: float = 0.5,
    crop_px: int = 160,
    batch_size: int = 8,
    scales: tuple[float, float] = (0.7, 1.35),
    stain_jitter: float = 0.4,
    max_blur_px: float = 1.0,
    weights: Sequence[float] | None = None,
    seed: int = 0,
) -> tf.data.Dataset:
    """Return endless `(images, truth)` batches from what `tfpath.read_nuclei` gives.

    Each crop is turned by any angle, flipped, scaled, restained and at times blurred. `truth`
    holds `boxes`, `classes` (places in `classes`, or -1) and `instances`, in which box `i` has
    label `i + 1`. Images are drawn by their area, times `weights`.
    """
    if not any(truth.classes for truth in truths):
        raise UsageError("The training images hold no annotated nucleus.")
    areas = np.array([t.instances.size * t.resolution.x_mpp * t.resolution.y_mpp for t in truths])
    chances = areas * (1 if weights is None else np.array(weights))
    places = {name: place for place, name in enumerate(classes)}
    numbered = [np.array([places.get(str(c), UNKNOWN_CLASS) for c in t.classes]) for t in truths]

    def draw(state: int) -> tuple[NDArray, ...]:
        rng = np.random.default_rng(abs(state))
        index = rng.choice(len(truths), p=chances / chances.sum())
        label_mpp = tile_mpp / LABEL_ZOOM / np.exp(rng.uniform(*np.log(scales)))
        image, labels = _crop(truths[index], LABEL_ZOOM * crop_px, label_mpp, rng)
        image = vary_appearance(resize(image, crop_px, crop_px), rng, stain_jitter, max_blur_px)
        kept, instances, boxes = _renumber(labels)
        # One row of padding, so that a batch with no nucleus still has something to match.
        boxes = np.pad(boxes / LABEL_ZOOM, ((0, 1), (0, 0))).astype(np.float32)
        own = np.append(numbered[index][kept - 1], UNKNOWN_CLASS).astype(np.int32)
        return image, boxes, own, instances

    def element(state: Any) -> tuple[Any, dict[str, Any]]:
        image, boxes, own, instances = tf.numpy_function(
            draw, [state], (tf.uint8, tf.float32, tf.int32, tf.int32)
        )
        return tf.ensure_shape(image, (crop_px, crop_px, 3)), {
            "boxes": tf.ensure_shape(boxes, (None, 4)),
            "classes": tf.ensure_shape(own, (None,)),
            "instances": tf.ensure_shape(instances, (LABEL_ZOOM * crop_px,) * 2),
        }

    crops = tf.data.Dataset.random(seed).map(element, num_parallel_calls=worker_count(None))
    return prefetched(crops.padded_batch(batch_size, drop_remainder=True))


def _crop(truth: Truth, side_px: int, mpp: float, rng: np.random.Generator) -> tuple[NDArray, ...]:
    steps = mpp / np.array([truth.resolution.x_mpp, truth.resolution.y_mpp])
    angle, flip = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
    cosine, sine = np.cos(angle), np.sin(angle)
    turn = steps[:, None] * np.array([[flip * cosine, -sine], [flip * sine, cosine]])
    size_px = np.array(truth.instances.shape[::-1])
    clearance_px = np.minimum(EDGE_CLEARANCE * side_px * steps, size_px / 2)
    centre_px = rng.uniform(clearance_px, size_px - clearance_px)
    to_source = np.column_stack([turn, centre_px - turn @ np.full(2, side_px / 2)])
    return tuple(
        cv2.warpAffine(
            values, to_source, (side_px, side_px), None, method | cv2.WARP_INVERSE_MAP, 0, outside
        )
        for values, method, outside in (
            (truth.image, cv2.INTER_LINEAR, (WHITE,) * 3),
            (truth.instances, cv2.INTER_NEAREST, (0,)),
        )
    )


def _renumber(labels: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return the labels that are large enough, the image with those as 1, 2, ..., and boxes."""
    areas_px = np.bincount(labels.ravel())
    kept = np.flatnonzero(areas_px[1:] >= MIN_AREA_PX) + 1
    numbers = np.zeros(len(areas_px), np.int32)
    numbers[kept] = np.arange(1, len(kept) + 1)
    instances = numbers[labels]
    positions = np.nonzero(instances)
    rows = instances[positions] - 1
    low, high = np.full((2, len(kept)), len(labels)), np.zeros((2, len(kept)), int)
    for axis, at in enumerate(positions):
        np.minimum.at(low[axis], rows, at)
        np.maximum.at(high[axis], rows, at + 1)
    return kept, instances, np.vstack([low, high]).T
