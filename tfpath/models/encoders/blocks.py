"""What the convolutional encoders share."""

from collections.abc import Callable
from typing import Any

import keras

from tfpath.layers import ImageNetNormalization
from tfpath.weights.torch_layout import layer_name

TORCH_EPSILON = 1e-5
TORCH_MOMENTUM = 0.9


def conv_norm(
    x: Any, filters: int | None, kernel: int, stride: int, *, conv: str, norm: str
) -> Any:
    """A convolution, depthwise if `filters` is None, then batch norm; named by PyTorch's keys."""
    # At stride 2, Keras' "same" pads one side only, which shifts every later feature.
    if stride > 1 and kernel > 1:
        x = keras.layers.ZeroPadding2D(kernel // 2)(x)
    options = {
        "kernel_size": kernel,
        "strides": stride,
        "padding": "same" if stride == 1 else "valid",
        "use_bias": False,
        "name": layer_name(conv),
    }
    layer = (
        keras.layers.DepthwiseConv2D(**options)
        if filters is None
        else keras.layers.Conv2D(filters, **options)
    )
    return keras.layers.BatchNormalization(
        epsilon=TORCH_EPSILON, momentum=TORCH_MOMENTUM, name=layer_name(norm)
    )(layer(x))


def pooled_encoder(name: str, body: Callable[[Any], Any]) -> keras.Model:
    """Wrap a network so that it maps uint8 RGB tiles of any size to one vector each."""
    tiles = keras.Input((None, None, 3), dtype="uint8", name="tiles")
    feature_map = body(ImageNetNormalization(name="normalization")(tiles))
    return keras.Model(
        tiles, keras.layers.GlobalAveragePooling2D(name="features")(feature_map), name=name
    )
