"""`save_bundle`: a bundle of a user's own Keras model."""

from collections.abc import Sequence
from typing import Any, Literal

from tfpath.bundle import Bundle, load
from tfpath.errors import UsageError
from tfpath.extras import require_train
from tfpath.files import PathLike
from tfpath.settings import DEFAULT_TILE_SIZE_PX
from tfpath.workflows.bundles import Model, as_models
from tfpath.workflows.features import Extraction, declared_encoder
from tfpath.workflows.inputs import new_bundle_path
from tfpath.workflows.training import column_name


def save_bundle(
    model: Any,
    path: PathLike,
    *,
    task: Literal["encoder", "grade", "density"],
    classes: Sequence[str | int] | None = None,
    target: str = "grade",
    feature_dim: int | None = None,
    encoder: Model | None = None,
    tile_size: int | None = None,
    tile_mpp: float | None = None,
    licence: str = "The terms of its weights and training data apply.",
) -> Bundle:
    """Export a Keras model so that every command can use it.

    An encoder maps RGB tiles from 0 to 255 to one vector each. A grade model maps a bag,
    (1, tiles, feature_dim), to the probabilities of `classes`, which are 1, 2, ... by default;
    `encoder` and `tile_mpp` say how its features are made, so that it can read slides. A
    density model maps whole sections, RGB from 0 to 255, to such probabilities.
    """
    require_train("Saving a bundle")
    folder, shape = new_bundle_path(path), getattr(model, "input_shape", None) or (None,) * 4

    from tfpath.convert.encoder import write_encoder
    from tfpath.train.own_model import write_own_density, write_own_grader

    names = None if classes is None else list(map(str, classes))
    size_px = tile_size or shape[1] or DEFAULT_TILE_SIZE_PX
    if task == "density":
        write_own_density(model, folder, size_px, names, licence)
    elif task == "encoder":
        write_encoder(model, folder, name=model.name, tile_size=size_px, licence=licence)
    elif task == "grade":
        if not (width := feature_dim or getattr(model, "feature_dim", shape[-1])):
            raise UsageError("The model does not say how wide its features are: pass feature_dim=.")
        made_by = declared_encoder(Extraction(as_models(encoder or ()), tile_size, tile_mpp), width)
        write_own_grader(model, folder, width, column_name(target), names, made_by, licence)
    else:
        raise UsageError(f"task is '{task}', but must be 'encoder', 'grade' or 'density'.")
    return load(folder)
