"""MobileNetV2 (Sandler et al., 2018), in timm's layout."""

from collections.abc import Iterator
from typing import Any

from keras import layers

from tfpath.models.encoders.blocks import conv_norm

EXPANSION = 6
# Output channels, blocks, and the first block's stride.
STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


def mobilenetv2_body(x: Any) -> Any:
    *_, last = mobilenetv2_stages(x)
    return _relu6(conv_norm(last, 1280, 1, 1, conv="conv_head", norm="bn2"))


def mobilenetv2_stages(x: Any) -> Iterator[Any]:
    """Yield each stage's output, at strides 2, 4, 8, 16, 16, 32 and 32."""
    x = _relu6(conv_norm(x, 32, 3, 2, conv="conv_stem", norm="bn1"))
    x = _relu6(conv_norm(x, None, 3, 1, conv="blocks.0.0.conv_dw", norm="blocks.0.0.bn1"))
    x = conv_norm(x, 16, 1, 1, conv="blocks.0.0.conv_pw", norm="blocks.0.0.bn2")
    yield x
    for stage, (filters, blocks, stride) in enumerate(STAGES, start=1):
        for block in range(blocks):
            x = _inverted_residual(x, filters, 1 if block else stride, f"blocks.{stage}.{block}")
        yield x


def _relu6(x: Any) -> Any:
    return layers.ReLU(max_value=6)(x)


def _inverted_residual(x: Any, filters: int, stride: int, key: str) -> Any:
    width = x.shape[-1]
    y = _relu6(conv_norm(x, EXPANSION * width, 1, 1, conv=f"{key}.conv_pw", norm=f"{key}.bn1"))
    y = _relu6(conv_norm(y, None, 3, stride, conv=f"{key}.conv_dw", norm=f"{key}.bn2"))
    y = conv_norm(y, filters, 1, 1, conv=f"{key}.conv_pwl", norm=f"{key}.bn3")
    return layers.Add()([x, y]) if stride == 1 and width == filters else y
