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

from tfpath.bundle.lite import SIGNATURE, LiteModel
from tfpath.bundle.manifest import KERAS_FILE, MODEL_FILE, SAVED_MODEL_FOLDER, Parameters
from tfpath.convert.signatures import Serve, Signatures
from tfpath.errors import UsageError

type Outputs = dict[str, Any]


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
    signatures: Signatures,
    tracked: Iterable[Any] = (),
    lite_serve: Serve | None = None,
    agree: Callable[[Outputs, Outputs], bool] = agree_in_value,
) -> list[str]:
    """Save `model`, and export `serve`, which runs it on one input and names its outputs.

    The SavedModel also gets `signatures`, whose names are returned; `tracked` holds any further
    weights that they use. `lite_serve` is `serve` in a form that is faster on a CPU, for TFLite.
    """
    model.save(folder / KERAS_FILE)
    saved = folder / SAVED_MODEL_FOLDER
    _write_saved_model([model, *tracked], {SIGNATURE: (serve, spec)} | signatures, saved)
    write_lite(
        model,
        lite_serve or serve,
        spec,
        folder / MODEL_FILE,
        None if lite_serve or tracked else saved,
    )
    lite = LiteModel(folder / MODEL_FILE)
    for sample in samples:
        with tf.device("CPU"):  # A GPU multiplies in TensorFloat-32, which is itself off by more.
            expected = serve(tf.constant(sample))
        if not agree(lite(sample), expected):
            raise RuntimeError(f"The TFLite form of {model.name} does not agree with Keras.")
    return [SIGNATURE, *signatures]


def write_lite(
    model: keras.Model, serve: Serve, spec: tf.TensorSpec, path: Path, saved: Path | None = None
) -> None:
    """`saved` is a SavedModel of `serve`, if there is one already."""
    # `Model.export` can only export `call`, and gives its outputs no stable names.
    with tempfile.TemporaryDirectory() as scratch:
        if saved is None:
            _write_saved_model([model], {SIGNATURE: (serve, spec)}, saved := Path(scratch))
        convert(tf.lite.TFLiteConverter.from_saved_model(str(saved), [SIGNATURE]), model.name, path)


def convert(converter: Any, name: str, path: Path) -> None:
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    try:
        path.write_bytes(converter.convert())
    except ConverterError as error:
        foreign = re.search(r"TF Select ops: (.*)", str(error))
        cause = f"TFLite has no {foreign[1]}" if foreign else str(error)[:500]
        raise UsageError(f"{name}: cannot be converted: {cause}.") from error


def _write_saved_model(tracked: list[Any], signatures: Signatures, path: Path) -> None:
    archive = keras.export.ExportArchive()
    for resource in tracked:
        archive.track(resource)
    for name, (serve, spec) in signatures.items():
        archive.add_endpoint("serve" if name == SIGNATURE else name, serve, input_signature=[spec])
    archive.write_out(str(path), verbose=False)


def count_parameters(model: keras.Model) -> Parameters:
    trainable = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    return Parameters(total=model.count_params(), trainable=trainable)


def library_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("tfpath", "ai-edge-litert")}
    return packages | {module.__name__: module.__version__ for module in (tf, keras, np)}
