"""Dense layers that start as the MIL papers' PyTorch ones do."""

import math
from typing import Any

import keras


def built_dense(input_width: int, units: int, **options: Any) -> keras.layers.Dense:
    """Return a built layer whose weights and biases are drawn from U(±1/√fan_in)."""
    limit = 1 / math.sqrt(input_width)
    layer = keras.layers.Dense(
        units,
        kernel_initializer=keras.initializers.RandomUniform(-limit, limit),
        bias_initializer=keras.initializers.RandomUniform(-limit, limit),
        **options,
    )
    layer.build((None, input_width))
    return layer
