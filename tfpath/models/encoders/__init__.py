"""Frozen networks that turn a tile into a feature vector."""

import keras
from safetensors.numpy import load_file

from tfpath.models.encoders.blocks import pooled_encoder
from tfpath.models.encoders.mobilenet import mobilenetv2_body
from tfpath.models.encoders.resnet import resnet18_body
from tfpath.settings import ENCODER_REPOSITORIES
from tfpath.weights.hub import fetch_weights
from tfpath.weights.torch_layout import load_state_dict

BODIES = {"resnet18": resnet18_body, "mobilenetv2": mobilenetv2_body}


def build_encoder(name: str, *, pretrained: bool = True) -> keras.Model:
    """Return an encoder of uint8 RGB tiles, with timm's ImageNet weights or with random ones."""
    model = pooled_encoder(name, BODIES[name])
    if pretrained:
        load_state_dict(model, load_file(fetch_weights(ENCODER_REPOSITORIES[name])))
    return model
