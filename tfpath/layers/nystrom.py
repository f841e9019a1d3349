"""Self-attention whose cost grows in step with a bag's length (Xiong et al., 2021)."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfpath.layers.dense import built_dense, fan_in_uniform

RESIDUAL_TAPS = 33
INVERSE_STEPS = 6


@keras.saving.register_keras_serializable("tfpath")
class NystromAttention(keras.layers.Layer):
    """Tokens attend to each other through `landmarks` means, by default half their width.

    Returns the new tokens, and the first token's attention to each, averaged over the heads.
    """

    def __init__(
        self, heads: int = 8, landmarks: int | None = None, dropout: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.landmarks = landmarks
        self.dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy, name="dropout")

    def build(self, input_shape: tuple) -> None:
        width, policy = input_shape[-1], self.dtype_policy
        if width % self.heads:
            raise ValueError(f"{self.heads} heads cannot share a width of {width}.")
        self.qkv = built_dense(width, 3 * width, use_bias=False, dtype=policy, name="qkv")
        self.projection = built_dense(width, width, dtype=policy, name="projection")
        self.taps = self.add_weight(
            (RESIDUAL_TAPS, self.heads), fan_in_uniform(RESIDUAL_TAPS), name="taps"
        )

    def call(self, tokens: Any, training: bool = False) -> tuple[Any, Any]:
        batch, length, width = ops.shape(tokens)
        landmarks, head_width = self.landmarks or width // 2, width // self.heads
        padding = (landmarks - length % landmarks) % landmarks
        padded = tf.pad(self.qkv(tokens), [[0, 0], [padding, 0], [0, 0]])
        parts = ops.split(padded, 3, axis=-1)
        query, key, value = (
            ops.transpose(ops.reshape(part, (batch, -1, self.heads, head_width)), (0, 2, 1, 3))
            for part in parts
        )
        query *= head_width**-0.5
        mean_query, mean_key = (
            ops.mean(ops.reshape(part, (batch, self.heads, landmarks, -1, head_width)), axis=3)
            for part in (query, key)
        )
        to_landmarks = _attention(query[:, :, padding:], mean_key)
        inverse = _pseudo_inverse(_attention(mean_query, mean_key))
        from_landmarks = _attention(mean_query, key)
        # In this order, no product is as large as tokens × landmarks × landmarks.
        attended = to_landmarks @ (inverse @ (from_landmarks @ value))
        joined = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (batch, length, width))
        # Each head's filter serves all of its channels.
        kernel = tf.repeat(self.taps, head_width, axis=1)[:, None, :, None]
        column = ops.reshape(parts[2][:, padding:], (batch, length, 1, width))
        local = ops.depthwise_conv(column, kernel, padding="same")[:, :, 0]
        first_row = ops.mean(to_landmarks[:, :, :1] @ inverse @ from_landmarks, axis=(1, 2))
        mixed = self.dropout(self.projection(joined + local), training=training)
        return mixed, first_row[:, padding:]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape, input_shape[:2]

    def get_config(self) -> dict[str, Any]:
        sizes = {"heads": self.heads, "landmarks": self.landmarks, "dropout": self.dropout.rate}
        return super().get_config() | sizes


def _attention(query: Any, key: Any) -> Any:
    return tf.nn.softmax(tf.matmul(query, key, transpose_b=True))


def _pseudo_inverse(matrix: Any) -> Any:
    """Razavi's iteration. The rows are softmaxes, so the largest row sum in its start is 1."""
    largest_column_sum = ops.max(ops.sum(matrix, 2, keepdims=True), (1, 3), keepdims=True)
    inverse = ops.transpose(matrix, (0, 1, 3, 2)) / largest_column_sum
    for _ in range(INVERSE_STEPS):
        product = matrix @ inverse
        inner = 15 * inverse - (7 * inverse - inverse @ product) @ product
        inverse = (13 * inverse - inner @ product) / 4
    return inverse
