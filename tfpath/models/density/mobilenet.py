"""Four heads on a frozen MobileNetV2."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import layers, ops

from tfpath.layers import ImageNetNormalization
from tfpath.models.encoders.mobilenet import mobilenetv2_body
from tfpath.settings import SECTION_PX
from tfpath.weights.checkpoint import find_checkpoint
from tfpath.weights.torch_layout import load_state_dict

BASE_NAME, HEAD_NAME = "base", "head"


class Head(NamedTuple):
    """Each dense layer, the output included, follows a dropout; the first `norms` a batch norm."""

    widths: tuple[int, ...]
    dropouts: tuple[float, ...]
    norms: int
    filters: int = 0


HEADS = {
    "mobilenet-1": Head((128, 64), (0.3, 0.4, 0.3), norms=2),
    "mobilenet-2": Head((64,), (0.3, 0.3), norms=1),
    "mobilenet-3": Head((64,), (0.3, 0.3), norms=1, filters=64),
    "mobilenet-4": Head((128, 64, 32, 16), (0.3, 0.4, 0.3, 0.3, 0.3), norms=3),
}


def build_mobilenet(arch: str, num_classes: int, pretrained: bool) -> keras.Model:
    images = keras.Input((SECTION_PX, SECTION_PX, 3), dtype="uint8", name="images")
    inner = keras.Input(images.shape[1:], dtype="uint8")
    maps = mobilenetv2_body(ImageNetNormalization(name="normalization")(inner))
    base = keras.Model(inner, maps, name=BASE_NAME)
    if pretrained:
        load_state_dict(base, find_checkpoint("mobilenetv2").read())
    base.trainable = False
    return keras.Model(
        images, _head(HEADS[arch], maps.shape[-1], num_classes)(base(images)), name=arch
    )


def unfreeze(model: keras.Model) -> None:
    """Let the base learn. Its batch norms stay as they are, as a small cohort would upset them."""
    base = model.get_layer(BASE_NAME)
    base.trainable = True
    for layer in base.layers:
        layer.trainable = not isinstance(layer, layers.BatchNormalization)


def grad_cam(model: keras.Model) -> Callable[[Any], dict[str, Any]]:
    """Grad-CAM (Selvaraju et al., 2017) of the most probable class, on the last convolution.

    TFLite has no gradient operations, so the way back through the head is written out. Pooling
    only spreads a channel's gradient, so its mean is in proportion to that at the pooled vector.
    """
    base, head = model.get_layer(BASE_NAME), model.get_layer(HEAD_NAME)

    def explain(images: Any) -> dict[str, Any]:
        maps = x = base(images)
        trace = []
        for layer in head.layers:
            x = layer(x)
            maps = x if isinstance(layer, layers.Conv2D) else maps
            trace.append((layer, x))
        gradient = ops.cast(x == ops.max(x, axis=1, keepdims=True), x.dtype)
        for layer, output in reversed(trace):
            if isinstance(layer, layers.BatchNormalization):
                gradient *= layer.gamma * ops.rsqrt(layer.moving_variance + layer.epsilon)
            elif isinstance(layer, layers.Dense):
                gradient = (gradient * ops.cast(output > 0, x.dtype)) @ ops.transpose(layer.kernel)
        return {
            "probabilities": x,
            "attention": ops.relu(ops.sum(maps * gradient[:, None, None], axis=-1)),
        }

    return explain


def _head(head: Head, channels: int, num_classes: int) -> keras.Sequential:
    """It takes maps of any size, so that one which starts by pooling can learn from pooled ones."""
    stack = [keras.Input((None, None, channels))]
    if head.filters:
        stack.append(layers.Conv2D(head.filters, 3, padding="same", activation="relu"))
        stack.append(layers.MaxPooling2D())
    stack.append(layers.GlobalAveragePooling2D())
    dense = [layers.Dense(width, "relu") for width in head.widths]
    dense.append(layers.Dense(num_classes, "softmax", dtype="float32"))
    for index, (rate, layer) in enumerate(zip(head.dropouts, dense, strict=True)):
        stack += [layers.BatchNormalization()] if index < head.norms else []
        stack += [layers.Dropout(rate), layer]
    return keras.Sequential(stack, name=HEAD_NAME)
