"""Exporting a model of bags, with the encoder that feeds it."""

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.bundle.manifest import ENCODE, ENCODER_FILE, FROM_PIXELS, SAVED_MODEL_FILE, Manifest
from tfpath.bundle.saved_model import load_saved_model
from tfpath.convert.export import Outputs, export_network
from tfpath.convert.signatures import Serve, Signatures, picture_signatures
from tfpath.tasks.embed import Encoder

TOLERANCE = 1e-3
# A slide's tiles are encoded this many at a time, as all at once would fill any memory.
BATCH_TILES = 64


def export_grade(
    model: keras.Model,
    serve: Serve,
    bag: NDArray,
    encoder: Encoder | None,
    manifest: Manifest,
    folder: Path,
) -> None:
    """Export for bags of any length. `bag` is one on which the formats must agree.

    The manifest names the encoder, which is copied in if its licence is known to allow that.
    """
    spec = tf.TensorSpec((1, None, bag.shape[1]), tf.float32, name="features")
    traced = tf.function(serve, input_signature=[spec], autograph=False)
    signatures: Signatures = {}
    tracked = []
    if encoder:
        manifest.set_origin(encoder.origin)
    if encoder and encoder.manifest.may_be_shared:
        shutil.copyfile(encoder.path, folder / ENCODER_FILE)
        manifest.cpu_batch_size = encoder.manifest.cpu_batch_size
        manifest.licence += f" Encoder: {encoder.manifest.licence}."
        if (
            encoder.signature in encoder.manifest.signatures
            and (encoder.bundle.path / SAVED_MODEL_FILE).exists()
        ):
            encode = getattr(loaded := load_saved_model(encoder.bundle), encoder.signature)
            tracked.append(loaded)
            signatures = _from_tiles(encode, traced, encoder)
    manifest.signatures = export_network(
        model,
        traced,
        spec,
        [bag[None], bag[None, :1]],
        folder,
        signatures=signatures,
        tracked=tracked,
        agree=_same_answer,
    )


def _from_tiles(encode: Serve, grade: Serve, encoder: Encoder) -> Signatures:
    def of_slide(tiles: Any) -> Outputs:
        _, features = tf.while_loop(
            lambda start, _: start < tf.shape(tiles)[0],
            lambda start, done: (
                start + BATCH_TILES,
                tf.concat([done, encode(tiles[start : start + BATCH_TILES])["features"]], axis=0),
            ),
            (0, tf.zeros((0, width := encoder.manifest.feature_dim))),
            (tf.TensorShape(()), tf.TensorShape((None, width))),
            parallel_iterations=1,
        )
        return grade(features[None])

    signatures = picture_signatures(of_slide, "tiles", encoder.tiling.tile_size)
    return signatures | {ENCODE: (lambda tiles: encode(tiles), signatures[FROM_PIXELS][1])}


def _same_answer(lite: Outputs, expected: Outputs) -> bool:
    return all(np.allclose(of, expected[name], TOLERANCE, TOLERANCE) for name, of in lite.items())
