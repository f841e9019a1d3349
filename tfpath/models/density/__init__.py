"""The density paper's eight networks, from a whole section's picture to its class."""

from collections.abc import Callable
from typing import Any

import keras

from tfpath.models.density.mobilenet import HEAD_NAME, HEADS, build_mobilenet, grad_cam
from tfpath.models.density.vit import VITS, attention_rollout, build_density_vit


def build_density(arch: str, *, num_classes: int = 5, pretrained: bool = True) -> keras.Model:
    """Return a model of uint8 RGB sections. The ViTs have no published weights."""
    if arch in HEADS:
        return build_mobilenet(arch, num_classes, pretrained)
    return build_density_vit(arch, num_classes)


def explainer(model: keras.Model) -> Callable[[Any], dict[str, Any]]:
    """Return a function of sections that gives `probabilities`, and a grid of `attention`."""
    return grad_cam(model) if model.name in HEADS else attention_rollout(model)


def output_layer(model: keras.Model) -> keras.layers.Dense:
    return (model.get_layer(HEAD_NAME) if model.name in HEADS else model).layers[-1]


__all__ = ["HEADS", "VITS", "build_density", "explainer", "output_layer"]
