"""Networks from uint8 RGB to feature maps, finest first."""

import itertools
from collections.abc import Iterator
from typing import Any

import keras
from keras import layers

from tfpath.layers import ImageNetNormalization
from tfpath.layers.normalization import with_fused_norms
from tfpath.models.encoders.mobilenet import mobilenetv2_stages
from tfpath.models.encoders.resnet import resnet50_stages

MEAN_RGB = (123.7, 116.8, 103.9)
PIXEL_VARIANCE = 100**2
# Batches are a few crops of very different colours, so their statistics need a long average.
NORM_MOMENTUM = 0.99


def build_backbone(name: str) -> keras.Model:
    images = keras.Input((None, None, 3), dtype="uint8", name="images")
    match name:
        case "mobilenetv2":  # Nuclei are small: the stages beyond stride 16 would only cost time.
            maps = list(itertools.islice(mobilenetv2_stages(ImageNetNormalization()(images)), 4))
        case "resnet50":
            maps = list(resnet50_stages(ImageNetNormalization()(images)))
        case _:
            centred = layers.Rescaling(1, [-mean for mean in MEAN_RGB])(images)
            maps = list(_resnet101_stages(centred))
    return with_fused_norms(keras.Model(images, maps, name="backbone"), NORM_MOMENTUM)


def _resnet101_stages(x: Any) -> Iterator[Any]:
    """ResNet-101 in Matterport's layout and with its names, so that its COCO weights load."""
    x = layers.Conv2D(64, 7, 2, name="conv1")(layers.ZeroPadding2D(3)(x))
    # Batch norm is never updated, so without pretrained weights its start has to be sound.
    variance = keras.initializers.Constant(PIXEL_VARIANCE)
    x = layers.BatchNormalization(moving_variance_initializer=variance, name="bn_conv1")(x)
    x = layers.MaxPooling2D(3, 2, "same")(layers.ReLU()(x))
    for stage, blocks in enumerate((3, 4, 23, 3), start=2):
        for block in range(blocks):
            key, filters = f"{stage}{chr(ord('a') + block)}_branch", 16 << stage
            stride = 2 if stage > 2 and not block else 1
            y = layers.ReLU()(_conv_norm(x, filters, 1, stride, f"{key}2a"))
            y = layers.ReLU()(_conv_norm(y, filters, 3, 1, f"{key}2b"))
            y = _conv_norm(y, 4 * filters, 1, 1, f"{key}2c", gamma_initializer="zeros")
            shortcut = x if block else _conv_norm(x, 4 * filters, 1, stride, f"{key}1")
            x = layers.ReLU()(layers.Add()([shortcut, y]))
        yield x


def _conv_norm(x: Any, filters: int, kernel: int, stride: int, key: str, **norm: Any) -> Any:
    options = {"kernel_initializer": "he_normal", "name": f"res{key}"}
    x = layers.Conv2D(filters, kernel, stride, "same", **options)(x)
    return layers.BatchNormalization(name=f"bn{key}", **norm)(x)
