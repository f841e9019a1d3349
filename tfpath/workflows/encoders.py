"""Finding an encoder by name, and converting it on first use."""

from pathlib import Path

import filelock

from tfpath.bundle import Bundle, load
from tfpath.bundle.manifest import ENCODER_FILE, FORMAT_VERSION, MODEL_FILE
from tfpath.errors import BundleError, UsageError
from tfpath.files import PathLike
from tfpath.progress import say
from tfpath.settings import ENCODER_REPOSITORIES
from tfpath.slides.tiles import Tiling
from tfpath.tasks.embed import Encoder
from tfpath.workflows.cache import cache_folder
from tfpath.workflows.extras import require_train


def find_encoder(encoder: PathLike | Bundle, tiling: Tiling) -> Encoder:
    """Take a published encoder's name, an encoder bundle, or a grade bundle that carries one."""
    if isinstance(encoder, str) and encoder in ENCODER_REPOSITORIES:
        return Encoder(_converted(encoder, tiling.tile_size), tiling)
    if not isinstance(encoder, Bundle) and not Path(encoder).exists():
        raise UsageError(
            f"No encoder is called '{encoder}'. Choose {' or '.join(ENCODER_REPOSITORIES)}, "
            "or give a bundle's folder."
        )
    bundle = load(encoder)
    carries_one = ENCODER_FILE in bundle.manifest.sha256
    if not carries_one:
        bundle.require("encoder")
    return Encoder(bundle, tiling, ENCODER_FILE if carries_one else MODEL_FILE)


def _converted(name: str, tile_size: int) -> Bundle:
    path = cache_folder() / "encoders" / f"{name}-{tile_size}px-v{FORMAT_VERSION}"
    if not path.exists():
        require_train(
            f"Converting {name}, which is done once,",
            f"Or convert it on another machine, and copy its folder from that cache to {path}.",
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_name(f"{path.name}.lock")):
            if not path.exists():  # Another process may have converted it while this one waited.
                say(f"Converting {name} to TFLite. This is done once, and kept in {path}.")
                from tfpath.convert.encoder import convert_encoder

                convert_encoder(name, tile_size, path)
    try:
        return load(path)
    except BundleError as error:
        raise BundleError(f"{error} Or delete {path}, to have it converted again.") from None
