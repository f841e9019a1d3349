"""Exporting a model of bags, with the encoder that feeds it."""

import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.bundle.manifest import ENCODER_FILE, Manifest
from tfpath.convert.export import Outputs, Serve, export_network
from tfpath.tasks.embed import Encoder

TOLERANCE = 1e-3


def export_grade(model: keras.Model, serve: Serve, bag: NDArray, folder: Path) -> None:
    """Export for bags of any length. `bag` is one on which the formats must agree."""
    spec = tf.TensorSpec((1, None, bag.shape[1]), tf.float32, name="features")
    export_network(model, serve, spec, [bag[None], bag[None, :1]], folder, agree=_same_answer)


def attach_encoder(encoder: Encoder, manifest: Manifest, folder: Path) -> None:
    """Name the encoder in the manifest, and copy it in if its licence is known to allow that."""
    manifest.set_origin(encoder.origin)
    if encoder.manifest.may_be_shared:
        shutil.copyfile(encoder.path, folder / ENCODER_FILE)
        manifest.cpu_batch_size = encoder.manifest.cpu_batch_size
        manifest.licence += f" Encoder: {encoder.manifest.licence}."


def _same_answer(lite: Outputs, expected: Outputs) -> bool:
    return all(np.allclose(of, expected[name], TOLERANCE, TOLERANCE) for name, of in lite.items())
