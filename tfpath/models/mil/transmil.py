"""TransMIL (Shao et al., 2021)."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers import PPEG, NystromAttention
from tfpath.layers.dense import built_dense
from tfpath.models.mil.base import MilModel, Outputs


@keras.saving.register_keras_serializable("tfpath")
class TransMIL(MilModel):
    """Two layers of self-attention over the tiles, read out through a class token."""

    def __init__(
        self, feature_dim: int, num_classes: int, inner_dim: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(feature_dim, num_classes, inner_dim, **kwargs)
        width, policy = self.inner_dim, self.dtype_policy
        self.projection = built_dense(
            feature_dim, width, activation="relu", dtype=policy, name="projection"
        )
        self.class_token = self.add_weight(
            (1, 1, width), keras.initializers.RandomNormal(stddev=1), name="class_token"
        )
        self.norms = [
            keras.layers.LayerNormalization(epsilon=1e-5, dtype=policy, name=f"norm_{index}")
            for index in range(3)
        ]
        self.mixers = [NystromAttention(dtype=policy, name=f"mixer_{index}") for index in range(2)]
        self.position = PPEG(dtype=policy, name="position")
        self.classifier = built_dense(width, num_classes, dtype=policy, name="classifier")
        for layer in (*self.norms, *self.mixers, self.position):
            layer.build((None, None, width))
        self.built = True

    def forward(self, bags: Any, training: bool = False) -> Outputs:
        tiles = self.projection(bags)
        batch, count, width = ops.shape(tiles)
        # An approximate root of a square may be a hair too high, so half a tile is taken off.
        side = ops.cast(ops.sqrt(ops.cast(count, "float32") - 0.5), "int32") + 1
        token = tf.tile(ops.cast(self.class_token, tiles.dtype), (batch, 1, 1))
        tokens = tf.concat([token, tiles, tiles[:, : side * side - count]], axis=1)
        mixed, first_row = self.mixers[0](self.norms[0](tokens), training=training)
        tokens += mixed
        grid = self.position(ops.reshape(tokens[:, 1:], (batch, side, side, width)))
        tokens = tf.concat([tokens[:, :1], ops.reshape(grid, (batch, -1, width))], axis=1)
        mixed, row = self.mixers[1](self.norms[1](tokens), training=training)
        embedding = self.norms[2](tokens[:, :1] + mixed[:, :1])[:, 0]
        # The second layer's row alone often misses the telling tiles, which the first has found.
        row = ops.cast((first_row + row)[:, 1 : count + 1], "float32")
        # The approximation can go below zero. Lifting the row keeps the tiles' order.
        row = row - ops.minimum(ops.min(row, axis=1, keepdims=True), 0) + 1e-20
        return {
            "logits": self.classifier(embedding),
            "embedding": embedding,
            "attention": row / ops.sum(row, axis=1, keepdims=True),
        }
