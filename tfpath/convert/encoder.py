"""Turning an encoder into a bundle."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import MODEL_FILE, EncoderId, Manifest
from tfpath.convert.export import count_parameters, export_network, library_versions
from tfpath.convert.signatures import picture_signatures
from tfpath.convert.winograd import WinogradConv, with_winograd
from tfpath.errors import UsageError
from tfpath.files import PathLike, atomic_folder, cache_key, sha256_of_file
from tfpath.models.encoders import BODIES, build_encoder
from tfpath.weights.checkpoint import find_checkpoint

# A TFLite file holds 2 GB.
MAX_PARAMETERS = 500_000_000


def convert_encoder(source: PathLike, tile_size: int, path: Path) -> None:
    """Convert published weights: an encoder's name, a Hub id or a file."""
    checkpoint = find_checkpoint(source)
    model = build_encoder(source, tile_size=tile_size)
    identity = sha256_of_file(checkpoint.path)
    if source not in BODIES:
        # A config can change the features that the same weights give.
        settings = [layer.get_config() for layer in model.layers]
        keys = ("mean", "sd", "heads", "epsilon", "activation")
        identity = cache_key(identity, [of[key] for of in settings for key in keys if key in of])
    write_encoder(
        model,
        path,
        name=checkpoint.name,
        tile_size=tile_size,
        licence=f"{checkpoint.licence or 'not stated'} ({checkpoint.name})",
        identity=identity,
        may_be_shared=checkpoint.may_be_shared,
        twin=with_winograd(model, (tile_size, tile_size, 3)) if source in BODIES else None,
    )


def write_encoder(
    model: keras.Model,
    path: Path,
    *,
    name: str,
    tile_size: int,
    licence: str,
    identity: str | None = None,
    may_be_shared: bool = True,
    twin: keras.Model | None = None,
) -> None:
    """`model` takes RGB from 0 to 255, and `twin` is a form of it that is faster on a CPU."""
    if model.count_params() > MAX_PARAMETERS:
        raise UsageError(
            f"{name}: has {model.count_params():,} parameters, and a bundle holds at most "
            f"{MAX_PARAMETERS:,}. Extract its features with another tool, and give those files."
        )
    shape, twin = (tile_size, tile_size, 3), twin or model
    sample = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    dtype = model.inputs[0].dtype if getattr(model, "inputs", None) else "float32"

    def encode(network: keras.Model, tiles: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"features": tf.cast(network(tf.cast(tiles, dtype), training=False), tf.float32)}

    features = encode(model, sample)["features"]
    if len(features.shape) != 2:
        raise UsageError(f"{name}: must give one vector a tile, but gives {features.shape[1:]}.")
    with atomic_folder(path) as folder:
        signatures = export_network(
            model,
            lambda tiles: encode(model, tiles),
            tf.TensorSpec((None, *shape), tf.uint8, name="tiles"),
            [sample],
            folder,
            signatures=picture_signatures(lambda tiles: encode(model, tiles), "tiles", tile_size),
            lite_serve=None if twin is model else lambda tiles: encode(twin, tiles),
        )
        manifest = Manifest(
            task="encoder",
            arch=name,
            parameters=count_parameters(model),
            feature_dim=features.shape[1],
            tile_size=tile_size,
            signatures=signatures,
            # Winograd's larger weights are worth reading once for several tiles. Without them,
            # one tile at a time stays in the core's cache and is faster.
            cpu_batch_size=4 if any(isinstance(of, WinogradConv) for of in twin.layers) else 1,
            encoder=EncoderId(name=name, hash=identity or sha256_of_file(folder / MODEL_FILE)),
            licence=licence,
            may_be_shared=may_be_shared,
            libraries=library_versions(),
        )
        finish(folder, manifest)
