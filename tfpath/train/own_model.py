"""A bundle of a model that was trained elsewhere."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import CARD_FILE, Manifest
from tfpath.convert.export import Outputs, count_parameters, library_versions
from tfpath.convert.grade import export_grade
from tfpath.convert.pictures import export_pictures
from tfpath.errors import UsageError
from tfpath.files import atomic_folder
from tfpath.models import MilModel, explainer
from tfpath.settings import DENSITY_ARCHS
from tfpath.tasks.embed import Encoder
from tfpath.train.density.report import write_density_card
from tfpath.train.report import write_grade_card

SAMPLE_TILES = 7


def write_own_grader(
    model: keras.Model,
    path: Path,
    feature_dim: int,
    target: str,
    classes: list[str] | None,
    encoder: Encoder | None,
    licence: str,
) -> None:
    def serve(features: Any) -> Outputs:
        said = model.explain(features) if isinstance(model, MilModel) else model(features)
        outputs = dict(said) if isinstance(said, dict) else {"probabilities": said}
        if (shares := outputs["probabilities"]).shape[-1] == 1:  # A sigmoid, of the second class.
            outputs["probabilities"] = ops.concatenate([1 - shares, shares], axis=-1)
        kept = outputs.keys() & {"probabilities", "attention"}
        return {name: ops.cast(ops.reshape(outputs[name], (1, -1)), "float32") for name in kept}

    bag = np.random.default_rng(0).standard_normal((SAMPLE_TILES, feature_dim), np.float32)
    try:
        outputs = {name: np.asarray(of)[0] for name, of in serve(bag[None]).items()}
    except (ValueError, KeyError, AttributeError) as error:
        raise UsageError(
            f"{model.name}: must map a bag of any length, (1, tiles, {feature_dim}), to "
            f"probabilities, or to a dict of 'probabilities' and 'attention' ({error})."
        ) from error
    classes = _checked_classes(model, outputs["probabilities"], classes)
    if len(outputs.get("attention", bag)) != SAMPLE_TILES:
        raise UsageError(f"{model.name}: its attention must have one value for each tile.")
    manifest = Manifest(
        task="grade",
        arch=model.name,
        target=target,
        classes=classes,
        parameters=count_parameters(model),
        feature_dim=feature_dim,
        licence=licence,
        libraries=library_versions(),
    )
    with atomic_folder(path) as folder:
        export_grade(model, serve, bag, encoder, manifest, folder)
        write_grade_card(folder / CARD_FILE, manifest)
        finish(folder, manifest)


def write_own_density(
    model: keras.Model, path: Path, side_px: int, classes: list[str] | None, licence: str
) -> None:
    dtype = model.inputs[0].dtype if getattr(model, "inputs", None) else "float32"

    def plain(images: Any) -> Outputs:
        return {"probabilities": ops.cast(model(ops.cast(images, dtype)), "float32")}

    serve = explainer(model) if model.name in DENSITY_ARCHS else plain
    images = np.random.default_rng(0).integers(0, 256, (1, side_px, side_px, 3), np.uint8)
    manifest = Manifest(
        task="density",
        arch=model.name,
        target="density",
        classes=_checked_classes(model, np.asarray(serve(images)["probabilities"])[0], classes),
        parameters=count_parameters(model),
        tile_size=side_px,
        licence=licence,
        libraries=library_versions(),
    )
    with atomic_folder(path) as folder:
        export_pictures(model, serve, images, manifest, folder)
        write_density_card(folder / CARD_FILE, manifest)
        finish(folder, manifest)


def _checked_classes(model: keras.Model, shares: NDArray, names: list[str] | None) -> list[str]:
    if shares.min() < 0 or abs(shares.sum() - 1) > 1e-2:
        raise UsageError(f"{model.name}: its outputs are not probabilities. End it with a softmax.")
    names = names or [str(number + 1) for number in range(len(shares))]
    if not len(shares) == len(names) == len(set(names)):
        raise UsageError(f"{model.name}: has {len(shares)} classes, but they are named {names}.")
    return names
