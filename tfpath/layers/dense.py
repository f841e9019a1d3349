"""Dense layers that start as the MIL papers' PyTorch ones do."""

import math
from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("tfpath")
class RowDense(keras.layers.Dense):
    """Takes a bag as plain rows. Keras' own way adds twenty operations, which a small bag feels."""

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if len(inputs.shape) != 3:
            return super().call(inputs)
        rows = super().call(tf.reshape(inputs, (-1, inputs.shape[2])))
        return tf.reshape(rows, (inputs.shape[0] or tf.shape(inputs)[0], -1, self.units))


def fan_in_uniform(fan_in: int) -> keras.initializers.Initializer:
    return keras.initializers.RandomUniform(-1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


def built_dense(
    input_width: int, units: int, *, glorot: bool = False, **options: Any
) -> keras.layers.Dense:
    """Return a built layer. It starts from U(±1/√fan_in), or with `glorot` as CLAM's do."""
    layer = RowDense(
        units,
        kernel_initializer="glorot_normal" if glorot else fan_in_uniform(input_width),
        bias_initializer="zeros" if glorot else fan_in_uniform(input_width),
        **options,
    )
    layer.build((None, input_width))
    return layer
