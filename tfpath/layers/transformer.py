"""The parts of a vision transformer that Keras lacks in timm's form."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops


@keras.saving.register_keras_serializable("tfpath")
class Tokens(keras.layers.Layer):
    """Flattens a grid of patches, and adds a class token, any registers, and learnt positions.

    The first `placed` of the class and register tokens have positions, as the patches do.
    """

    def __init__(self, registers: int = 0, placed: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.registers = registers
        self.placed = placed

    def build(self, input_shape: tuple) -> None:
        _, rows, columns, width = input_shape
        start = keras.initializers.TruncatedNormal(stddev=0.02)
        self.prefix = self.add_weight((1, 1 + self.registers, width), start, name="prefix")
        count = self.placed + rows * columns
        self.positions = self.add_weight((1, count, width), start, name="positions")

    def call(self, grid: Any) -> Any:
        batch, rows, columns, width = ops.shape(grid)
        unplaced = 1 + self.registers - self.placed
        prefix = self.prefix + ops.pad(
            self.positions[:, : self.placed], [(0, 0), (0, unplaced), (0, 0)]
        )
        patches = ops.reshape(grid, (-1, rows * columns, width)) + self.positions[:, self.placed :]
        return tf.concat([tf.tile(prefix, (batch, 1, 1)), patches], axis=1)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        batch, rows, columns, width = input_shape
        return batch, 1 + self.registers + rows * columns, width

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"registers": self.registers, "placed": self.placed}


@keras.saving.register_keras_serializable("tfpath")
class PackedAttention(keras.layers.Layer):
    """Self-attention on tokens whose channels are ordered by query, key or value, then by head."""

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def call(self, packed: Any) -> Any:
        _, tokens, width = self.compute_output_shape(packed.shape)
        head_width = width // self.heads
        query, key, value = (
            ops.transpose(ops.reshape(part, (-1, tokens, self.heads, head_width)), (0, 2, 1, 3))
            for part in ops.split(packed, 3, axis=-1)
        )
        weights = tf.nn.softmax(tf.matmul(query * head_width**-0.5, key, transpose_b=True))
        return ops.reshape(ops.transpose(weights @ value, (0, 2, 1, 3)), (-1, tokens, width))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return *input_shape[:2], input_shape[2] // 3

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"heads": self.heads}


@keras.saving.register_keras_serializable("tfpath")
class LayerScale(keras.layers.Layer):
    """Multiplies each channel by a learnt factor (Touvron et al., 2021)."""

    def build(self, input_shape: tuple) -> None:
        start = keras.initializers.Constant(1e-5)
        self.gamma = self.add_weight(input_shape[-1:], start, name="gamma")

    def call(self, tokens: Any) -> Any:
        return tokens * self.gamma

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape
