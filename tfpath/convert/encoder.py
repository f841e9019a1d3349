"""Turning a published encoder into a bundle."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tfpath.bundle.bundle import seal
from tfpath.bundle.manifest import EncoderId, Manifest
from tfpath.convert.export import count_parameters, export_network, library_versions
from tfpath.convert.winograd import WinogradConv, with_winograd
from tfpath.files import atomic_folder, sha256_of_file
from tfpath.models.encoders import build_encoder
from tfpath.settings import ENCODER_REPOSITORIES
from tfpath.weights.hub import fetch_weights


def convert_encoder(name: str, tile_size: int, path: Path) -> None:
    repository = ENCODER_REPOSITORIES[name]
    model = build_encoder(name)
    shape = tile_size, tile_size, 3
    twin = with_winograd(model, shape)
    manifest = Manifest(
        task="encoder",
        arch=name,
        parameters=count_parameters(model),
        feature_dim=model.output_shape[-1],
        tile_size=tile_size,
        # Winograd's larger weights are worth reading once for several tiles. Without them, one
        # tile at a time stays in the core's cache and is faster.
        cpu_batch_size=4 if any(isinstance(layer, WinogradConv) for layer in twin.layers) else 1,
        encoder=EncoderId(name=name, hash=sha256_of_file(fetch_weights(repository))),
        licence=f"Apache-2.0 ({repository}, trained on ImageNet-1k)",
        libraries=library_versions(),
    )
    with atomic_folder(path) as folder:
        export_network(
            model,
            lambda tiles: {"features": model(tiles, training=False)},
            tf.TensorSpec((None, *shape), tf.uint8, name="tiles"),
            [np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)],
            folder,
            lite_serve=lambda tiles: {"features": twin(tiles, training=False)},
        )
        seal(folder, manifest)
