"""Mask R-CNN's training targets and losses."""

from typing import Any

import keras
import tensorflow as tf

from tfpath.layers.roi_align import cell_centres
from tfpath.models.maskrcnn import boxes as box_ops
from tfpath.models.maskrcnn import keras_cv_parts
from tfpath.models.maskrcnn.network import FINE_STRIDE, Network, Scan

ROI_IOU = 0.5
# In box codes: about 8 % of a side.
TRUTH_JITTER = 0.8
CENTRE_UNIT_PX = 4


def losses(network: Network, scan: Scan, truth: dict[str, Any]) -> dict[str, Any]:
    terms = _anchor_losses(network, scan, truth) | _region_losses(network, scan, truth)
    if "hints" in scan.maps:
        terms["hint_loss"] = _hint_loss(tf.cast(scan.maps["hints"], tf.float32), truth)
    if penalty := network.preset.weight_penalty:
        weights = [w for w in network.trainable_weights if w.name not in ("gamma", "beta")]
        terms["penalty"] = penalty * tf.add_n([tf.reduce_mean(tf.square(w)) for w in weights])
    return terms


def _anchor_losses(network: Network, scan: Scan, truth: dict[str, Any]) -> dict[str, Any]:
    preset = network.preset
    columns, verdicts = keras_cv_parts.match(
        scan.anchors, truth["boxes"], preset.anchor_iou, every_truth=True
    )
    positive, negative = verdicts > 0, verdicts < 0
    if samples := preset.anchor_samples:
        positive, negative = _sample(network, positive, negative, samples // 2, samples)
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(positive, tf.float32), scan.logits)
    total = tf.reduce_sum(tf.where(positive | negative, entropy, 0.0))
    # Unsampled, a mean would fade with the amount of background.
    count = _count(positive | negative) if samples else 2 * _count(positive)
    hits = tf.where(positive)
    matched = tf.gather_nd(tf.gather(truth["boxes"], columns, batch_dims=1), hits)
    targets = box_ops.encode(matched, tf.gather(scan.anchors, hits[:, 1]))
    return {
        "rpn_class_loss": total / tf.maximum(count, 16.0),
        "rpn_box_loss": _smooth_l1(tf.gather_nd(scan.codes, hits) - targets),
    }


def _region_losses(network: Network, scan: Scan, truth: dict[str, Any]) -> dict[str, Any]:
    preset = network.preset
    proposals, valid = _candidates(network, scan, truth["boxes"])
    columns, verdicts = keras_cv_parts.match(
        proposals, truth["boxes"], (ROI_IOU, ROI_IOU), every_truth=False
    )
    positive, negative = _sample(
        network, valid & (verdicts > 0), valid & (verdicts < 0), preset.positive_rois, preset.rois
    )
    hits = tf.cast(tf.where(positive), tf.int32)
    regions = tf.concat([hits, tf.cast(tf.where(negative), tf.int32)], axis=0)
    boxes, count = tf.gather_nd(proposals, regions), tf.shape(hits)[0]
    logits, codes = network.classify(scan, boxes, regions[:, 0])

    images, nuclei = hits[:, 0], tf.gather_nd(columns, hits)
    matched = {
        name: tf.gather_nd(truth[name], tf.stack([images, nuclei], axis=1))
        for name in ("boxes", "classes")
    }
    known = matched["classes"] >= 0
    guessed = tf.argmax(logits[:count, 1:], axis=1, output_type=tf.int32)
    classes = tf.where(known, matched["classes"], guessed)
    log_shares = tf.nn.log_softmax(logits)
    # A nucleus of unknown class only has to be told from the background.
    of_nuclei = tf.where(
        known,
        tf.gather(log_shares[:count, 1:], classes, batch_dims=1),
        tf.reduce_logsumexp(log_shares[:count, 1:], axis=1),
    )
    codes = network.of_class(codes[:count], classes, axis=1)

    frames = box_ops.enlarge(boxes[:count], preset.mask_context)
    masks = network.segment(scan, frames, images, classes)
    labels = _labels_in(truth["instances"], frames, images, masks.shape[1], scan.shape_px)
    inside = tf.cast(labels == nuclei[:, None, None] + 1, tf.float32)
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(inside, masks)
    return {
        "class_loss": -_mean(tf.concat([of_nuclei, log_shares[count:, 0]], axis=0)),
        "box_loss": _smooth_l1(codes - box_ops.encode(matched["boxes"], boxes[:count])),
        "mask_loss": preset.mask_weight * _mean(entropy),
    }


def _candidates(network: Network, scan: Scan, true_boxes: Any) -> tuple[Any, Any]:
    """Return the proposals and, so that the heads learn from the first step, the true boxes."""
    boxes = box_ops.clip(box_ops.decode(tf.stop_gradient(scan.codes), scan.anchors), scan.shape_px)
    scores = tf.sigmoid(tf.stop_gradient(scan.logits))
    proposals, valid = keras_cv_parts.training_proposals(network.preset, boxes, scores)
    jitter = keras.random.normal(
        tf.shape(true_boxes), stddev=TRUTH_JITTER, dtype="float32", seed=network.seed_generator
    )
    jittered = box_ops.clip(box_ops.decode(jitter, true_boxes), scan.shape_px)
    is_real = true_boxes[..., 2] > true_boxes[..., 0]
    return tf.concat([proposals, jittered], axis=1), tf.concat([valid, is_real], axis=1)


def _labels_in(instances: Any, frames: Any, images: Any, cells: int, shape_px: tuple) -> Any:
    """Sample label images, which may be finer than the input, on a grid in each frame."""
    height, width = instances.shape[1:]
    ys, xs = cell_centres(frames * (height / shape_px[0]), cells)
    rows = tf.cast(tf.clip_by_value(ys, 0, height - 1), tf.int32) + images[:, None] * height
    columns = tf.cast(tf.clip_by_value(xs, 0, width - 1), tf.int32)
    return tf.gather(tf.reshape(instances, (-1,)), rows[:, :, None] * width + columns[:, None])


def _hint_loss(hints: Any, truth: dict[str, Any]) -> Any:
    """Have each cell of the fine map say if it is in a nucleus, and where that one's centre is."""
    _, height, width, _ = hints.shape
    step = truth["instances"].shape[1] // height
    cover = tf.nn.avg_pool2d(
        tf.cast(truth["instances"] > 0, tf.float32)[..., None], step, step, "VALID"
    )
    labels = truth["instances"][:, step // 2 :: step, step // 2 :: step]
    centres, _ = box_ops.centres_and_sides(truth["boxes"])
    grid = tf.stack(tf.meshgrid(tf.range(height), tf.range(width), indexing="ij"), axis=-1)
    cells_px = (tf.cast(grid, tf.float32) + 0.5) * FINE_STRIDE
    offsets = tf.gather(centres, tf.maximum(labels - 1, 0), batch_dims=1) - cells_px
    errors = tf.boolean_mask(hints[..., 1:] - offsets / CENTRE_UNIT_PX, labels > 0)
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(cover, hints[..., :1])
    return 2 * _mean(entropy) + _mean(tf.abs(errors))


def _sample(
    network: Network, positive: Any, negative: Any, most_positive: int, total: int
) -> tuple[Any, Any]:
    def draw(eligible: Any, limit: Any) -> Any:
        priority = tf.where(
            eligible,
            keras.random.uniform(tf.shape(eligible), dtype="float32", seed=network.seed_generator),
            2.0,
        )
        return eligible & (tf.argsort(tf.argsort(priority)) < limit)

    positive = draw(positive, most_positive)
    taken = tf.reduce_sum(tf.cast(positive, tf.int32), axis=1, keepdims=True)
    return positive, draw(negative, total - taken)


def _count(chosen: Any) -> Any:
    return tf.reduce_sum(tf.cast(chosen, tf.float32))


def _mean(values: Any) -> Any:
    """A batch may hold no nucleus."""
    return tf.reduce_sum(values) / tf.maximum(tf.cast(tf.size(values), tf.float32), 1.0)


def _smooth_l1(errors: Any) -> Any:
    size = tf.abs(errors)
    return _mean(tf.where(size < 1, size**2 / 2, size - 0.5))
