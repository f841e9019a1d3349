"""ResNet-18 and ResNet-50 (He et al., 2016), in timm's layout."""

from collections.abc import Iterator
from typing import Any

from keras import layers

from tfpath.models.encoders.blocks import conv_norm


def resnet18_body(x: Any) -> Any:
    x = _stem(x)
    for stage, filters in enumerate((64, 128, 256, 512), start=1):
        x = _basic_block(x, filters, 1 if stage == 1 else 2, f"layer{stage}.0")
        x = _basic_block(x, filters, 1, f"layer{stage}.1")
    return x


def resnet50_body(x: Any) -> Any:
    return list(resnet50_stages(x))[-1]


def resnet50_stages(x: Any) -> Iterator[Any]:
    """Yield each stage's output, at strides 4, 8, 16 and 32."""
    x = _stem(x)
    for stage, blocks in enumerate((3, 4, 6, 3), start=1):
        for block in range(blocks):
            stride = 2 if stage > 1 and not block else 1
            x = _bottleneck(x, 32 << stage, stride, f"layer{stage}.{block}")
        yield x


def _stem(x: Any) -> Any:
    x = layers.ReLU()(conv_norm(x, 64, 7, 2, conv="conv1", norm="bn1"))
    # After a ReLU, padding with zeros cannot change a maximum.
    return layers.MaxPooling2D(3, strides=2)(layers.ZeroPadding2D(1)(x))


def _basic_block(x: Any, filters: int, stride: int, key: str) -> Any:
    y = layers.ReLU()(conv_norm(x, filters, 3, stride, conv=f"{key}.conv1", norm=f"{key}.bn1"))
    y = conv_norm(y, filters, 3, 1, conv=f"{key}.conv2", norm=f"{key}.bn2")
    return _with_shortcut(x, y, stride, key)


def _bottleneck(x: Any, filters: int, stride: int, key: str) -> Any:
    y = layers.ReLU()(conv_norm(x, filters, 1, 1, conv=f"{key}.conv1", norm=f"{key}.bn1"))
    y = layers.ReLU()(conv_norm(y, filters, 3, stride, conv=f"{key}.conv2", norm=f"{key}.bn2"))
    y = conv_norm(y, 4 * filters, 1, 1, conv=f"{key}.conv3", norm=f"{key}.bn3")
    return _with_shortcut(x, y, stride, key)


def _with_shortcut(x: Any, y: Any, stride: int, key: str) -> Any:
    if (filters := y.shape[-1]) != x.shape[-1]:
        x = conv_norm(x, filters, 1, stride, conv=f"{key}.downsample.0", norm=f"{key}.downsample.1")
    return layers.ReLU()(layers.Add()([x, y]))
