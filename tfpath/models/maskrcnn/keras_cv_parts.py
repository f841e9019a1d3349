"""Anchors, box matching and training proposals, from keras-cv. No other module imports it."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.layers.precision import dtype_policy
from tfpath.models.maskrcnn.presets import Preset

BOX_FORMAT = "yxyx"
BACKEND = "keras.src.backend.tensorflow"
FIRST_STRIDE = 4


@functools.cache
def _keras_cv() -> ModuleType:
    # keras-cv gets no more releases, and looks for these where Keras kept them before 3.16.
    for name in ("core", "math", "nn", "numpy"):
        sys.modules[f"{BACKEND}.{name}"] = importlib.import_module(f"{BACKEND}.ops.{name}")
    vars(sys.modules[BACKEND])["convert_to_numpy"] = sys.modules[f"{BACKEND}.core"].convert_to_numpy
    with tf.init_scope():
        return importlib.import_module("keras_cv")


@functools.cache
def anchors(preset: Preset, shape_px: tuple[int, int]) -> NDArray[np.float32]:
    """Return every level's anchors, in the order of the proposal network's outputs."""
    levels = []
    with tf.init_scope():
        for level, sizes_px in enumerate(preset.anchor_sizes_px):
            generator = _keras_cv().layers.AnchorGenerator(
                BOX_FORMAT,
                sizes=[1.0],
                scales=list(map(float, sizes_px)),
                aspect_ratios=list(map(float, preset.anchor_ratios)),
                strides=[FIRST_STRIDE << level],
                dtype="float32",
            )
            levels.append(generator(image_shape=(*shape_px, 3))[0])
        return np.concatenate(levels)


@tf.autograph.experimental.do_not_convert
def match(
    boxes: Any, truth: Any, iou: tuple[float, float], *, every_truth: bool
) -> tuple[Any, Any]:
    """Return each box's true box, and 1 if it is a hit, -1 if it is background, or else 0.

    With `every_truth`, a true box's best match is a hit however little they overlap.
    """
    matcher = _keras_cv().layers.BoxMatcher(list(iou), [-1, 0, 1], every_truth, dtype="float32")

    # Image by image, so that none pays for the padding that a crowded one gives the batch.
    def in_image(index: Any) -> tuple[Any, Any]:
        count = tf.maximum(tf.math.count_nonzero(truth[index, :, 2], dtype=tf.int32), 1)
        own = boxes if len(boxes.shape) == 2 else boxes[index]
        overlaps = _keras_cv().bounding_box.compute_iou(own, truth[index, :count], BOX_FORMAT)
        columns, verdicts = matcher.call(overlaps)
        # The matcher also finds a best match for padding, its own included.
        columns = tf.minimum(columns, count - 1)
        return columns, tf.where(tf.gather(overlaps, columns, batch_dims=1) > 0, verdicts, -1)

    indices = tf.range(tf.shape(truth)[0])
    return tf.map_fn(in_image, indices, fn_output_signature=(tf.int32, tf.int32))


@tf.autograph.experimental.do_not_convert
def training_proposals(preset: Preset, boxes: Any, scores: Any) -> tuple[Any, Any]:
    """Return a fixed number of proposals for each image, and which of them are not padding."""
    generator = _keras_cv().layers.ROIGenerator(
        BOX_FORMAT,
        pre_nms_topk_train=preset.train_candidates,
        nms_iou_threshold_train=preset.train_proposal_iou,
        post_nms_topk_train=preset.train_proposals,
        dtype="float32",
    )
    with dtype_policy("float32"):  # Its inner layer takes the global policy.
        proposals, confidences = generator.call(boxes, scores, training=True)
    return proposals, confidences > 0
