"""Mask R-CNN's forward pass."""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfpath.layers import RoIAlign
from tfpath.models.maskrcnn import boxes as box_ops
from tfpath.models.maskrcnn import heads, keras_cv_parts
from tfpath.models.maskrcnn.backbones import build_backbone
from tfpath.models.maskrcnn.presets import Preset

POOLED_STRIDES = (4, 8, 16, 32)
FINE_STRIDE = 2


class Scan(NamedTuple):
    """What is computed once for a whole batch. `logits` and `codes` are per image and anchor."""

    shape_px: tuple[int, int]
    maps: dict[str, Any]
    anchors: Any
    logits: Any
    codes: Any


class Network(keras.Model):
    def __init__(self, preset: Preset, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.preset = preset
        self.num_classes = num_classes
        self.backbone = build_backbone(preset.backbone)
        self.pyramid = heads.build_pyramid(preset, [x.shape[-1] for x in self.backbone.outputs])
        self.proposal_head = heads.build_proposal_head(preset)
        self.box_head = heads.build_box_head(preset, num_classes)
        self.mask_head = heads.build_mask_head(preset, num_classes)
        strides = POOLED_STRIDES[: len(preset.anchor_sizes_px)]
        self.box_align = RoIAlign(preset.box_cells, strides)
        self.mask_align = RoIAlign(
            preset.mask_cells, [FINE_STRIDE] if preset.fine_channels else strides
        )
        self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def parts(self) -> list[keras.Layer]:
        """List every layer that has weights. Their names are unique."""
        models = self.backbone, self.pyramid, self.proposal_head, self.box_head, self.mask_head
        return [layer for model in models for layer in model.layers if layer.weights]

    def scan(self, images: Any, training: bool = False) -> Scan:
        shape_px = images.shape[1], images.shape[2]
        stages = self.backbone(images, training=training and self.preset.updates_norm)
        maps = self.pyramid(stages)
        logits, codes = [], []
        for level in maps["levels"]:
            level_logits, level_codes = self.proposal_head(level)
            count = math.prod(level_logits.shape[1:])
            logits.append(tf.cast(tf.reshape(level_logits, (-1, count)), tf.float32))
            codes.append(tf.cast(tf.reshape(level_codes, (-1, count, 4)), tf.float32))
        anchors = tf.constant(keras_cv_parts.anchors(self.preset, shape_px))
        return Scan(shape_px, maps, anchors, tf.concat(logits, 1), tf.concat(codes, 1))

    def classify(self, scan: Scan, boxes: Any, image_indices: Any) -> tuple[Any, Any]:
        levels = scan.maps["levels"][: len(POOLED_STRIDES)]
        return self.box_head(self.box_align(levels, boxes, image_indices), training=False)

    def segment(self, scan: Scan, frames: Any, image_indices: Any, classes: Any) -> Any:
        """Return the logits of the mask in each frame."""
        is_fine, cells = self.preset.fine_channels, self.preset.mask_cells
        maps = [scan.maps["fine"]] if is_fine else scan.maps["levels"][: len(POOLED_STRIDES)]
        logits = self.mask_head(self.mask_align(maps, frames, image_indices), training=False)
        logits = tf.reshape(self.of_class(logits, classes, axis=3), (-1, cells, 2, 2))
        return tf.reshape(tf.transpose(logits, (0, 2, 1, 3)), (-1, 2 * cells, 2 * cells))

    def of_class(self, values: Any, classes: Any, axis: int) -> Any:
        """Pick each region's own class from a head that has an output for each."""
        if values.shape[axis] == 1:
            return tf.squeeze(values, axis)
        shape = [-1, 1, 1, 1][: len(values.shape)]
        shape[axis] = self.num_classes
        return tf.reduce_sum(values * tf.reshape(tf.one_hot(classes, shape[axis]), shape), axis)

    def call(self, images: Any) -> dict[str, Any]:
        preset, scan = self.preset, self.scan(images)
        side_px, anchor_count = max(scan.shape_px), scan.anchors.shape[0]

        objectness = tf.sigmoid(tf.reshape(scan.logits, (-1,)))
        hits = _at_least(objectness, preset.min_objectness)
        anchors, codes = tf.gather(scan.anchors, hits % anchor_count), scan.codes
        boxes = box_ops.decode(tf.gather(tf.reshape(codes, (-1, 4)), hits), anchors)
        found = {
            "boxes": box_ops.clip(boxes, scan.shape_px),
            "scores": tf.gather(objectness, hits),
            "image_indices": hits // anchor_count,
        }
        found = _take(found, box_ops.suppress(**found, iou=preset.proposal_iou, side_px=side_px))

        logits, codes = self.classify(scan, found["boxes"], found["image_indices"])
        classes = tf.argmax(logits[:, 1:], axis=1, output_type=tf.int32)
        boxes = box_ops.decode(self.of_class(codes, classes, axis=1), found["boxes"])
        # One nucleus has one class, so classes share a score and suppress each other.
        found |= {
            "boxes": box_ops.clip(boxes, scan.shape_px),
            "scores": tf.sqrt(found["scores"] * (1 - tf.nn.softmax(logits)[:, 0])),
        }
        kept = box_ops.suppress(**found, iou=preset.detection_iou, side_px=side_px)
        found = _take(found | {"classes": classes}, kept)
        found = _take(found, _at_least(found["scores"], preset.min_score))

        found["frames"] = box_ops.enlarge(found["boxes"], preset.mask_context)
        masks = self.segment(scan, found["frames"], found["image_indices"], found["classes"])
        found["masks"] = tf.sigmoid(masks)
        return _take(found, _indices(found["scores"] >= preset.min_score))


def _indices(chosen: Any) -> Any:
    return tf.cast(tf.reshape(tf.where(chosen), (-1,)), tf.int32)


def _at_least(scores: Any, floor: float) -> Any:
    """The best is kept even if it is below the floor, as LiteRT cannot run a head on nothing."""
    return _indices(scores >= tf.minimum(floor, tf.reduce_max(scores)))


def _take(columns: dict[str, Any], indices: Any) -> dict[str, Any]:
    return {name: tf.gather(column, indices) for name, column in columns.items()}
