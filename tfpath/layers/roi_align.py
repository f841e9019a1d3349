"""RoIAlign (He et al., 2017) from gathers, as TFLite has no builtin `CropAndResize`."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

# A box with this side is read from the map with this stride (Lin et al., 2017).
CANONICAL_SIDE_PX, CANONICAL_STRIDE = 224, 16


def cell_centres(boxes: Any, cells: int) -> tuple[Any, Any]:
    """Cut each box into a grid, and return its rows' and its columns' centres, (boxes, cells)."""
    steps = tf.constant((np.arange(cells)[None] + 0.5) / cells, tf.float32)
    top, left, bottom, right = tf.split(boxes, 4, axis=1)
    return top + steps * (bottom - top), left + steps * (right - left)


@keras.saving.register_keras_serializable("tfpath")
class RoIAlign(keras.layers.Layer):
    """Samples a `size` × `size` grid in each box, bilinearly, from the map that suits its scale.

    `strides` are those of the maps, each twice the last. Boxes are (top, left, bottom, right) in
    image pixels, and `image_indices` gives each one's place in the batch.
    """

    def __init__(self, size: int, strides: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.size = size
        self.strides = list(strides)

    def call(self, maps: list, boxes: Any, image_indices: Any) -> Any:
        channels = maps[0].shape[-1]
        flat = [tf.reshape(level, (-1, channels)) for level in maps]
        starts = tf.math.cumsum(tf.stack([tf.shape(rows)[0] for rows in flat]), exclusive=True)
        layouts = [
            tf.stack([stride, tf.shape(level)[1], tf.shape(level)[2], starts[index]])
            for index, (stride, level) in enumerate(zip(self.strides, maps, strict=True))
        ]
        layout = tf.gather(tf.cast(tf.stack(layouts), tf.float32), self._levels(boxes))
        stride, height, width, start = tf.split(layout, 4, axis=1)
        start += tf.cast(image_indices, tf.float32)[:, None] * height * width
        ys, xs = cell_centres(boxes / stride, self.size)

        cells, terms = tf.concat(flat, axis=0), []
        for row, row_weight in _neighbours(ys, height):
            for column, column_weight in _neighbours(xs, width):
                # Float sums are vectorised in LiteRT, and exact up to 2²⁴ cells.
                indices = (start + row * width)[:, :, None] + column[:, None]
                weights = tf.cast(row_weight[:, :, None] * column_weight[:, None], cells.dtype)
                values = tf.gather(cells, tf.cast(tf.reshape(indices, (-1,)), tf.int32))
                terms.append(values * tf.reshape(weights, (-1, 1)))
        return tf.reshape(sum(terms[1:], terms[0]), (-1, self.size, self.size, channels))

    def _levels(self, boxes: Any) -> Any:
        area = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        # Each level takes over halfway, on a log scale, between its own size and the last one's.
        limits = (np.array(self.strides) * CANONICAL_SIDE_PX / CANONICAL_STRIDE) ** 2 / 2
        limits[0] = -np.inf
        return tf.reduce_sum(tf.cast(area[:, None] >= limits[None], tf.int32), axis=1) - 1

    def compute_output_shape(self, maps_shape: list, boxes_shape: tuple) -> tuple:
        return boxes_shape[0], self.size, self.size, maps_shape[0][-1]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size, "strides": self.strides}


def _neighbours(positions: Any, length: Any) -> list[tuple[Any, Any]]:
    """Along one axis: the cells on either side of each position, and their weights."""
    at = tf.minimum(tf.maximum(positions - 0.5, 0.0), length - 1)
    low = tf.floor(at)
    return [(low, 1 - (at - low)), (tf.minimum(low + 1, length - 1), at - low)]
