"""TransMIL's position encoding."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfpath.layers.dense import fan_in_uniform

SIDES = (7, 5, 3)


@keras.saving.register_keras_serializable("tfpath")
class PPEG(keras.layers.Layer):
    """Adds three depthwise convolutions to a grid of tokens, (batch, rows, columns, width)."""

    def build(self, input_shape: tuple) -> None:
        width = input_shape[-1]
        self.kernels = [
            self.add_weight((side, side, width, 1), fan_in_uniform(side**2), name=f"kernel_{side}")
            for side in SIDES
        ]
        self.biases = [
            self.add_weight((width,), fan_in_uniform(side**2), name=f"bias_{side}")
            for side in SIDES
        ]

    def call(self, grid: Any) -> Any:
        # The three are linear, so one pass with the sum of their kernels does for all.
        kernel = sum(
            ops.pad(kernel, np.outer([1, 1, 0, 0], [(SIDES[0] - side) // 2] * 2).tolist())
            for kernel, side in zip(self.kernels, SIDES, strict=True)
        )
        return grid + ops.depthwise_conv(grid, kernel, padding="same") + sum(self.biases)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape
