"""The parts of a vision transformer that Keras lacks in timm's form."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops
from keras.initializers import RandomNormal


@keras.saving.register_keras_serializable("tfpath")
class Patches(keras.layers.Layer):
    """Cuts images into a grid of squares, each flattened by row, column and channel."""

    def __init__(self, side_px: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.side_px = side_px

    def call(self, images: Any) -> Any:
        return tf.nn.space_to_depth(images, self.side_px)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"side_px": self.side_px}


@keras.saving.register_keras_serializable("tfpath")
class Tokens(keras.layers.Layer):
    """Flattens a grid of patches, and adds a class token, any registers, and learnt positions.

    The first `placed` of the class and register tokens have positions, as the patches do.
    """

    def __init__(
        self, registers: int = 0, placed: int = 1, start_sd: float = 0.02, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.registers = registers
        self.placed = placed
        self.start_sd = start_sd

    def build(self, input_shape: tuple) -> None:
        _, rows, columns, width = input_shape
        counts = {"prefix": 1 + self.registers, "positions": self.placed + rows * columns}
        self.prefix, self.positions = (
            self.add_weight((1, count, width), RandomNormal(stddev=self.start_sd), name=name)
            for name, count in counts.items()
        )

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
        own = {"registers": self.registers, "placed": self.placed, "start_sd": self.start_sd}
        return super().get_config() | own


@keras.saving.register_keras_serializable("tfpath")
class PackedAttention(keras.layers.Layer):
    """Self-attention on tokens whose channels are ordered by query, key or value, then by head.

    `with_weights` adds a second output, of shape (batch, heads, tokens, tokens).
    """

    def __init__(
        self, heads: int, dropout: float = 0.0, with_weights: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.heads, self.with_weights = heads, with_weights
        self.dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy)

    def call(self, packed: Any, training: bool = False) -> Any:
        tokens, width = packed.shape[1], packed.shape[2] // 3
        head_width = width // self.heads
        query, key, value = (
            ops.transpose(ops.reshape(part, (-1, tokens, self.heads, head_width)), (0, 2, 1, 3))
            for part in ops.split(packed, 3, axis=-1)
        )
        weights = tf.nn.softmax(tf.matmul(query * head_width**-0.5, key, transpose_b=True))
        mixed = self.dropout(weights, training=training) @ value
        joined = ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, tokens, width))
        return (joined, weights) if self.with_weights else joined

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        batch, tokens, packed = input_shape
        joined = batch, tokens, packed // 3
        return (joined, (batch, self.heads, tokens, tokens)) if self.with_weights else joined

    def get_config(self) -> dict[str, Any]:
        own = {"heads": self.heads, "dropout": self.dropout.rate, "with_weights": self.with_weights}
        return super().get_config() | own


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
