"""Exporting a classifier of pictures."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfpath.bundle import Manifest
from tfpath.convert.export import Outputs, agree_in_value, export_network
from tfpath.convert.signatures import NORMALISED, Serve, picture_signatures
from tfpath.slides.source import Rgb


def export_pictures(
    model: keras.Model, serve: Serve, images: Rgb, manifest: Manifest, folder: Path
) -> None:
    """`images` are some on which the formats must agree."""
    is_section, turns = manifest.task == "density", (manifest.calibration or {}).get("turns", 1)
    name = "images" if is_section else NORMALISED if manifest.stain else "tiles"

    def averaged(pictures: Any) -> Outputs:
        answers = [serve(tf.image.rot90(pictures, turn)) for turn in range(int(turns))]
        return {key: tf.add_n([of[key] for of in answers]) / turns for key in answers[0]}

    manifest.signatures = export_network(
        model,
        serve,
        tf.TensorSpec((1, *images.shape[1:]), tf.uint8, name=name),
        images[:, None],
        folder,
        signatures=picture_signatures(
            averaged if turns > 1 else serve, name, images.shape[1], squeeze=is_section
        ),
        agree=_same_probabilities,
    )


def _same_probabilities(lite: Outputs, expected: Outputs) -> bool:
    """Grad-CAM is left out, as a unit at zero may fall on either side and change its gradient."""
    return agree_in_value({"probabilities": lite["probabilities"]}, expected, tolerance=1e-3)
