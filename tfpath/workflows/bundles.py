"""Finding a bundle by its folder, or the one that ships with tfpath by its name."""

import os
from collections.abc import Iterable
from pathlib import Path

from tfpath.bundle import Bundle, load
from tfpath.files import PathLike
from tfpath.settings import STARTER

type Model = PathLike | Bundle

STARTER_FOLDER = Path(__file__).parents[1] / "tasks" / "nuclei" / "starter"


def as_models(models: Model | Iterable[Model]) -> list[Model]:
    return [models] if isinstance(models, str | os.PathLike | Bundle) else list(models)


def find_bundle(model: Model) -> Bundle:
    """The text "starter" is always the packaged model; a folder of that name is "./starter"."""
    return load(STARTER_FOLDER if model == STARTER else model)
