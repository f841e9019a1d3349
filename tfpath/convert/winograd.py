"""3 × 3 convolutions with under half the multiplications, from builtin TFLite ops alone.

On a CPU, ResNet-18 already runs at the matrix-multiply limit, so only less arithmetic makes it
faster. Winograd's F(m, 3) (Lavin and Gray, 2016), applied along rows, gives m outputs from m + 2
products in place of 3m. The answers are the same up to float32 rounding. Applying it along
columns too would square both the rounding error and the growth in weights.
"""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

# Interpolation points, in the order that keeps rounding smallest. Infinity is always added.
POINTS = (1, 0, -1, 2, -1 / 2, 1 / 2, -2, -1 / 4)
BLOCK_WIDTHS = range(2, len(POINTS))
# Wider blocks save more arithmetic but enlarge the weights, which every interpreter copies.
MAX_KERNEL_VALUES = 5_000_000


def transforms(block: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the matrices of F(block, 3): for the input, for the kernel and for the output."""

    def evaluation(terms: int) -> NDArray:
        return np.vstack(
            [np.vander(POINTS[: block + 1], terms, increasing=True), np.eye(terms)[-1]]
        )

    return np.linalg.inv(evaluation(block + 2)).T, evaluation(3), evaluation(block).T


class WinogradConv(keras.layers.Layer):
    """A fixed 3 × 3 convolution with stride 1 and "same" padding, for inputs of known size."""

    def __init__(self, kernel: NDArray, bias: NDArray) -> None:
        super().__init__()
        self._kernel, self._bias = kernel, bias

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return *input_shape[:-1], len(self._bias)

    def call(self, x: Any) -> Any:
        _, height, width, channels = x.shape
        filters = len(self._bias)
        affordable = [
            m for m in BLOCK_WIDTHS if 3 * (m + 2) * channels * filters <= MAX_KERNEL_VALUES
        ]
        block = min(affordable or [2], key=lambda m: math.ceil(width / m) * (m + 2))
        blocks, products = math.ceil(width / block), block + 2
        of_input, of_kernel, of_output = transforms(block)
        # One matrix pads a row, cuts it into overlapping blocks and transforms each.
        of_row = np.zeros((blocks, products, blocks * block + 2))
        for index in range(blocks):
            of_row[index, :, index * block : index * block + products] = of_input
        of_row = of_row.reshape(blocks * products, -1)[:, 1 : width + 1]
        kernel = np.einsum("pw,hwcf->hcpf", of_kernel, self._kernel)
        # The product at the point 1 enters every output once, so it can carry the bias.
        bias = np.outer(np.eye(products)[POINTS.index(1)], self._bias)

        # Images side by side make one convolution, which reads each weight from memory once.
        x = tf.transpose(x, (1, 0, 2, 3))
        x = tf.matmul(_constant(of_row[None]), tf.reshape(x, (-1, width, channels)))
        x = tf.reshape(x, (1, height, -1, products * channels))
        # A grouped convolution down the columns: one group per product.
        x = tf.nn.conv2d(x, _constant(kernel.reshape(3, 1, channels, -1)), 1, "SAME")
        x = tf.reshape(tf.nn.bias_add(x, _constant(bias.ravel())), (-1, products, filters))
        x = tf.matmul(_constant(of_output[None]), x)
        x = tf.transpose(tf.reshape(x, (height, -1, blocks * block, filters)), (1, 0, 2, 3))
        return x if blocks * block == width else x[:, :, :width]


def with_winograd(model: keras.Model, input_shape: tuple[int, ...]) -> keras.Model:
    """Return an inference-only twin of a functional model, for inputs of one size."""
    convolutions = {id(layer.output): layer for layer in model.layers if _is_eligible(layer)}
    pairs = {
        layer.name: convolutions[id(layer.input)]
        for layer in model.layers
        if isinstance(layer, keras.layers.BatchNormalization) and id(layer.input) in convolutions
    }

    def apply(layer: keras.Layer, x: Any, **options: Any) -> Any:
        if layer.name in pairs:
            return WinogradConv(*_folded(pairs[layer.name], layer))(x)
        return x if layer in pairs.values() else layer(x, **options)

    inputs = keras.Input(input_shape, dtype=model.input.dtype)
    return keras.models.clone_model(model, inputs, lambda layer: layer, apply)


def _is_eligible(layer: keras.Layer) -> bool:
    return (
        isinstance(layer, keras.layers.Conv2D)
        and (layer.kernel_size, layer.strides, layer.dilation_rate) == ((3, 3), (1, 1), (1, 1))
        and (layer.padding, layer.groups, layer.use_bias) == ("same", 1, False)
        and layer.activation is keras.activations.linear
    )


def _folded(convolution: keras.Layer, norm: keras.Layer) -> tuple[NDArray, NDArray]:
    gamma, beta, mean, variance = (weight.astype(float) for weight in norm.get_weights())
    scale = gamma / np.sqrt(variance + norm.epsilon)
    return convolution.get_weights()[0] * scale, beta - mean * scale


def _constant(values: NDArray) -> Any:
    return tf.constant(values, tf.float32)
