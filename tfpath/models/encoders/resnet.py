"""ResNet-18 (He et al., 2016), in timm's layout."""

from typing import Any

from keras import layers

from tfpath.models.encoders.blocks import conv_norm


def resnet18_body(x: Any) -> Any:
    x = layers.ReLU()(conv_norm(x, 64, 7, 2, conv="conv1", norm="bn1"))
    # After a ReLU, padding with zeros cannot change a maximum.
    x = layers.MaxPooling2D(3, strides=2)(layers.ZeroPadding2D(1)(x))
    for stage, filters in enumerate((64, 128, 256, 512), start=1):
        x = _basic_block(x, filters, 1 if stage == 1 else 2, f"layer{stage}.0")
        x = _basic_block(x, filters, 1, f"layer{stage}.1")
    return x


def _basic_block(x: Any, filters: int, stride: int, key: str) -> Any:
    y = layers.ReLU()(conv_norm(x, filters, 3, stride, conv=f"{key}.conv1", norm=f"{key}.bn1"))
    y = conv_norm(y, filters, 3, 1, conv=f"{key}.conv2", norm=f"{key}.bn2")
    if stride > 1:
        x = conv_norm(x, filters, 1, stride, conv=f"{key}.downsample.0", norm=f"{key}.downsample.1")
    return layers.ReLU()(layers.Add()([x, y]))
