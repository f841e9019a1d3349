"""Writing one network in all three formats."""

import re
import tempfile
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.lite.python.convert_phase import ConverterError

from tfpath.bundle.manifest import KERAS_FILE, MODEL_FILE, SAVED_MODEL_FOLDER, Parameters
from tfpath.bundle.runtime import SIGNATURE, LiteModel
from tfpath.errors import UsageError

type Outputs = dict[str, Any]
type Serve = Callable[[Any], Outputs]


def agree_in_value(lite: Outputs, expected: Outputs, tolerance: float = 1e-4) -> bool:
    return all(
        np.abs(values - expected[name]).max() <= tolerance * max(np.abs(values).max(), 1)
        for name, values in lite.items()
    )


def export_network(
    model: keras.Model,
    serve: Serve,
    spec: tf.TensorSpec,
    samples: Iterable[NDArray],
    folder: Path,
    *,
    lite_serve: Serve | None = None,
    agree: Callable[[Outputs, Outputs], bool] = agree_in_value,
) -> None:
    """Save `model`, and export `serve`, which runs it on one input and names its outputs.

    `lite_serve` is the same function in a form that is faster on a CPU, for TFLite to use.
    """
    model.save(folder / KERAS_FILE)
    _write_saved_model(model, serve, spec, folder / SAVED_MODEL_FOLDER)
    if lite_serve:
        write_lite(model, lite_serve, spec, folder / MODEL_FILE)
    else:
        _convert(model.name, folder / SAVED_MODEL_FOLDER, folder / MODEL_FILE)
    lite = LiteModel(folder / MODEL_FILE)
    for sample in samples:
        with tf.device("CPU"):  # A GPU multiplies in TensorFloat-32, which is itself off by more.
            expected = serve(tf.constant(sample))
        if not agree(lite(**{spec.name: sample}), expected):
            raise RuntimeError(f"The TFLite form of {model.name} does not agree with Keras.")


def write_lite(model: keras.Model, serve: Serve, spec: tf.TensorSpec, path: Path) -> None:
    with tempfile.TemporaryDirectory() as source:
        _write_saved_model(model, serve, spec, Path(source))
        _convert(model.name, Path(source), path)


def _convert(name: str, saved_model: Path, path: Path) -> None:
    # `Model.export` can only export `call`, and gives its outputs no stable names.
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model), [SIGNATURE])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        path.write_bytes(converter.convert())
    except ConverterError as error:
        foreign = re.search(r"TF Select ops: (.*)", str(error))
        cause = f"TFLite has no {foreign[1]}" if foreign else str(error)[:500]
        raise UsageError(f"{name}: cannot be converted: {cause}.") from error


def _write_saved_model(model: keras.Model, serve: Serve, spec: tf.TensorSpec, path: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, input_signature=[spec])
    archive.write_out(str(path), verbose=False)


def count_parameters(model: keras.Model) -> Parameters:
    trainable = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    return Parameters(total=model.count_params(), trainable=trainable)


def library_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("tfpath", "ai-edge-litert")}
    return packages | {module.__name__: module.__version__ for module in (tf, keras, np)}
