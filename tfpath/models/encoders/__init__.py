"""Frozen networks that turn a tile into a feature vector."""

import keras

from tfpath.files import PathLike
from tfpath.models.encoders.blocks import pooled_encoder
from tfpath.models.encoders.mobilenet import mobilenetv2_body
from tfpath.models.encoders.resnet import resnet18_body, resnet50_body
from tfpath.models.encoders.vit import PUBLISHED, build_vit, load_vit
from tfpath.settings import DEFAULT_TILE_SIZE_PX
from tfpath.weights.checkpoint import find_checkpoint
from tfpath.weights.torch_layout import load_state_dict

BODIES = {"resnet18": resnet18_body, "resnet50": resnet50_body, "mobilenetv2": mobilenetv2_body}


def build_encoder(
    source: PathLike, *, pretrained: bool = True, tile_size: int = DEFAULT_TILE_SIZE_PX
) -> keras.Model:
    """Return an encoder of uint8 RGB tiles, by name, or a ViT by Hub id or file.

    A ViT takes tiles of `tile_size`, and the others any size.
    """
    if (name := str(source)) in BODIES:
        model = pooled_encoder(name, BODIES[name])
        if pretrained:
            load_state_dict(model, find_checkpoint(name).read())
        return model
    if name in PUBLISHED and not pretrained:
        return build_vit(PUBLISHED[name], tile_size)
    return load_vit(find_checkpoint(source), tile_size)
