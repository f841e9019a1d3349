"""Networks that tell a tile of tumour from any other."""

import itertools
from typing import Any

import keras
from keras import layers

from tfpath.errors import UsageError
from tfpath.files import PathLike
from tfpath.layers import ImageNetNormalization
from tfpath.layers.normalization import with_fused_norms
from tfpath.models.encoders.blocks import TORCH_MOMENTUM
from tfpath.models.encoders.mobilenet import mobilenetv2_stages
from tfpath.weights.checkpoint import find_checkpoint
from tfpath.weights.torch_layout import load_state_dict

VGG_MEAN_BGR = (103.939, 116.779, 123.68)
# To stride 16. The later stages describe ImageNet's objects, and would only cost time.
MOBILENET_STAGES = 5


def build_tumor(arch: str, *, pretrained: bool | PathLike = True) -> keras.Model:
    """Return a model from uint8 RGB tiles of any size to the probabilities of other and tumour.

    For `vgg19`, `pretrained` may be a file of Keras' VGG19 weights without the top.
    """
    tiles = keras.Input((None, None, 3), dtype="uint8", name="tiles")
    maps = _vgg19(tiles, pretrained) if arch == "vgg19" else _mobilenet(tiles, bool(pretrained))
    x = layers.Dense(256, "relu")(layers.GlobalAveragePooling2D()(maps))
    shares = layers.Dense(2, "softmax", dtype="float32")(layers.Dropout(0.5)(x))
    return keras.Model(tiles, shares, name=arch)


def _mobilenet(tiles: Any, pretrained: bool) -> Any:
    inner = keras.Input((None, None, 3))
    *_, last = itertools.islice(mobilenetv2_stages(inner), MOBILENET_STAGES)
    base = keras.Model(inner, last, name="base")
    if pretrained:
        load_state_dict(base, find_checkpoint("mobilenetv2").read())
    fused = with_fused_norms(base, TORCH_MOMENTUM)
    fused.set_weights(base.get_weights())
    return layers.Conv2D(256, 1, activation="relu")(fused(ImageNetNormalization()(tiles)))


def _vgg19(tiles: Any, pretrained: bool | PathLike) -> Any:
    weights = "imagenet" if pretrained is True else str(pretrained) if pretrained else None
    try:
        base = keras.applications.VGG19(include_top=False, weights=weights, name="base")
    except Exception as error:  # Keras raises a bare Exception when a download fails.
        raise UsageError(
            f"VGG19's weights cannot be loaded ({str(error)[:200]}). Pass Keras' file "
            "vgg19_weights_tf_dim_ordering_tf_kernels_notop.h5 as --init."
        ) from error
    means = [mean / 255 for mean in VGG_MEAN_BGR]
    return base(ImageNetNormalization(means, [1 / 255] * 3, bgr=True)(tiles))
