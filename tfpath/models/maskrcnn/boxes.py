"""Box arithmetic. A box is (top, left, bottom, right) in pixels, on a tensor's last axis."""

import math
from typing import Any

import tensorflow as tf

SHIFT_SD, LOG_SIZE_SD = 0.1, 0.2
MAX_LOG_GROWTH = math.log(16)
# LiteRT's suppression repeats a box of no area, and drops every later one.
MIN_SIDE_PX = 1.0


def centres_and_sides(boxes: Any) -> tuple[Any, Any]:
    low, high = tf.split(boxes, 2, axis=-1)
    return (low + high) / 2, high - low


def from_centres(centres: Any, sides: Any) -> Any:
    return tf.concat([centres - sides / 2, centres + sides / 2], axis=-1)


def encode(boxes: Any, references: Any) -> Any:
    centres, sides = centres_and_sides(boxes)
    reference_centres, reference_sides = centres_and_sides(references)
    shifts = (centres - reference_centres) / reference_sides
    return tf.concat([shifts / SHIFT_SD, tf.math.log(sides / reference_sides) / LOG_SIZE_SD], -1)


def decode(codes: Any, references: Any) -> Any:
    centres, sides = centres_and_sides(references)
    shifts, log_growths = tf.split(codes, 2, axis=-1)
    growths = tf.exp(tf.minimum(log_growths * LOG_SIZE_SD, MAX_LOG_GROWTH))
    return from_centres(centres + shifts * SHIFT_SD * sides, sides * growths)


def clip(boxes: Any, shape_px: tuple[int, int]) -> Any:
    limits = tf.constant(shape_px, tf.float32)
    low, high = tf.split(boxes, 2, axis=-1)
    low = tf.minimum(tf.maximum(low, 0.0), limits - MIN_SIDE_PX)
    return tf.concat([low, tf.maximum(tf.minimum(high, limits), low + MIN_SIDE_PX)], axis=-1)


def enlarge(boxes: Any, factor: float) -> Any:
    centres, sides = centres_and_sides(boxes)
    return from_centres(centres, sides * factor)


def suppress(boxes: Any, scores: Any, image_indices: Any, iou: float, side_px: int) -> Any:
    """Return the indices of all boxes that no better one in their image overlaps, best first.

    keras-cv's layer does the same, but pads or cuts the answer to a fixed length.
    """
    apart = boxes + tf.cast(image_indices, tf.float32)[:, None] * side_px
    # LiteRT pads the answer even when asked not to, so the padding is cut off here.
    indices, count = tf.raw_ops.NonMaxSuppressionV4(
        boxes=apart,
        scores=scores,
        max_output_size=tf.shape(scores)[0],
        iou_threshold=iou,
        score_threshold=-1.0,
        pad_to_max_output_size=True,
    )
    return indices[:count]
