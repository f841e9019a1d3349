"""A bundle's networks in fewer bits, and what that costs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.bundle import Bundle, Manifest
from tfpath.bundle.checks import Difference, difference, total
from tfpath.bundle.lite import SIGNATURE, LiteModel, Outputs
from tfpath.bundle.manifest import ENCODE, ENCODER_FILE, MODEL_FILE, EncoderId
from tfpath.bundle.saved_model import load_saved_model
from tfpath.convert.export import convert
from tfpath.files import sha256_of_file
from tfpath.parallel import map_in_order

HALF = "float16 weights"
WHOLLY = "int8 weights and activations"
# Slower, but it keeps box arithmetic, attention and transformers in float32.
WEIGHTS_ONLY = "int8 weights, with activations scaled as they arise"
CALIBRATION_PICTURES = 128


class Reduction:
    """Converts a bundle's networks into `folder`, and compares their answers on `samples`.

    A sample is one file's pictures, or a grade model's bag.
    """

    def __init__(
        self, source: Bundle, folder: Path, samples: Sequence[NDArray], workers: int
    ) -> None:
        self._source, self._folder, self._samples, self._workers = source, folder, samples, workers
        self._task, self._saved = source.manifest.task, load_saved_model(source)
        self._expected = self._answers(source.path)

    def methods(self, precision: str) -> list[dict[str, str]]:
        """List the ways to convert each file, the fastest first."""
        of_pictures = [ENCODER_FILE] * (ENCODE in self._source.manifest.signatures)
        of_pictures = of_pictures if self._task == "grade" else [MODEL_FILE]
        if precision == "float16":
            return [dict.fromkeys([*of_pictures, MODEL_FILE], HALF)]
        cautious = dict.fromkeys([*of_pictures, MODEL_FILE], WEIGHTS_ONLY)
        if self._task == "nuclei" or not (of_pictures and self._pictures()):
            return [cautious]
        return [cautious | dict.fromkeys(of_pictures, WHOLLY), cautious]

    def attempt(self, methods: dict[str, str]) -> Difference:
        for name, method in methods.items():
            function = self._saved.signatures[ENCODE if name == ENCODER_FILE else SIGNATURE]
            converter = tf.lite.TFLiteConverter.from_concrete_functions([function], self._saved)
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            if method == HALF:
                converter.target_spec.supported_types = [tf.float16]
            elif method == WHOLLY:
                converter.representative_dataset = lambda: ([of[None]] for of in self._pictures())
            convert(converter, name, self._folder / name)
        return total(
            list(map(difference, self._expected, self._answers(self._folder), strict=True))
        )

    def rename_encoder(self, manifest: Manifest, methods: dict[str, str]) -> None:
        """Its features are no longer the original's, and must not be mixed with them unnoticed."""
        name = MODEL_FILE if self._task == "encoder" else ENCODER_FILE
        if manifest.encoder and name in methods:
            manifest.cpu_batch_size = 1
            manifest.encoder = EncoderId(
                name=f"{manifest.encoder.name}-{manifest.precision}",
                hash=sha256_of_file(self._folder / name),
                source_hash=manifest.encoder.hash,
            )

    def _pictures(self) -> list[NDArray]:
        found = [of for sample in self._samples if sample.dtype == np.uint8 for of in sample]
        return found[:: max(-(-len(found) // CALIBRATION_PICTURES), 1)]

    def _answers(self, folder: Path) -> list[Outputs]:
        model = LiteModel(folder / MODEL_FILE)
        if self._task != "grade":
            pictures = (picture[None] for sample in self._samples for picture in sample)
            return list(map_in_order(model, pictures, self._workers))
        encoder = LiteModel(folder / ENCODER_FILE) if self._pictures() else model

        def bag(sample: NDArray) -> NDArray:
            if sample.dtype != np.uint8:
                return sample
            encoded = map_in_order(encoder, sample[:, None], self._workers)
            return np.concatenate([of["features"] for of in encoded])

        return [model(bag(sample)[None]) for sample in self._samples]
