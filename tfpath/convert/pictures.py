"""Exporting a classifier of pictures."""

from pathlib import Path

import keras
import tensorflow as tf

from tfpath.convert.export import Outputs, Serve, agree_in_value, export_network
from tfpath.slides.source import Rgb


def export_pictures(
    model: keras.Model, serve: Serve, images: Rgb, folder: Path, name: str = "images"
) -> None:
    """`images` are some on which the formats must agree, and `name` is the input's."""
    spec = tf.TensorSpec((1, *images.shape[1:]), tf.uint8, name=name)
    export_network(model, serve, spec, images[:, None], folder, agree=_same_probabilities)


def _same_probabilities(lite: Outputs, expected: Outputs) -> bool:
    """Grad-CAM is left out, as a unit at zero may fall on either side and change its gradient."""
    return agree_in_value({"probabilities": lite["probabilities"]}, expected, tolerance=1e-3)
