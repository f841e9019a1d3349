"""Finding a bundle by its folder, or the one that ships with tfpath by its name."""

from pathlib import Path

from tfpath.bundle import Bundle, load
from tfpath.files import PathLike
from tfpath.settings import STARTER

type Model = PathLike | Bundle

STARTER_FOLDER = Path(__file__).parents[1] / "tasks" / "nuclei" / "starter"


def find_bundle(model: Model) -> Bundle:
    """The text "starter" is always the packaged model; a folder of that name is "./starter"."""
    return load(STARTER_FOLDER if model == STARTER else model)
