"""What a frozen base makes of each view of each section, computed once."""

import itertools
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.bundle.lite import LiteModel
from tfpath.convert.export import write_lite
from tfpath.data.section_dataset import view_of
from tfpath.parallel import map_in_order
from tfpath.progress import progress_bar
from tfpath.slides.source import Rgb


class FrozenBase:
    """Runs a base in LiteRT, which on a CPU is several times as fast as TensorFlow.

    Maps are 49 times the size of their means, so they are `whole` only if a head needs that, and
    lie in a file in `folder`.
    """

    def __init__(self, base: keras.Model, whole: bool, folder: Path, workers: int) -> None:
        self._folder, self._workers = folder, workers
        self._shape = base.output_shape[1:] if whole else (1, 1, base.output_shape[-1])

        def serve(images: tf.Tensor) -> dict[str, tf.Tensor]:
            maps = tf.cast(base(images), tf.float32)
            return {"maps": maps if whole else tf.reduce_mean(maps, (1, 2), keepdims=True)}

        with tempfile.TemporaryDirectory() as scratch:
            spec = tf.TensorSpec((1, *base.input_shape[1:]), tf.uint8, name="images")
            write_lite(base, serve, spec, path := Path(scratch) / "base.tflite")
            self._network = LiteModel(path)

    def features(self, images: Rgb, views: int) -> NDArray:
        """Return an array that is indexed by section and view."""
        self._folder.mkdir(parents=True, exist_ok=True)
        dtype = np.float32 if self._shape[0] == 1 else np.float16
        with tempfile.TemporaryFile(dir=self._folder) as file:
            features = np.memmap(file, dtype, "w+", shape=(len(images), views, *self._shape))

        def fill(at: tuple[int, int]) -> None:
            features[at] = self._network(view_of(images[at[0]], at[1])[None])["maps"][0]

        pairs = itertools.product(range(len(images)), range(views))
        with progress_bar("Computing features", len(images) * views, "views") as advance:
            for _ in map_in_order(fill, pairs, self._workers):
                advance(1)
        return np.asarray(features)
