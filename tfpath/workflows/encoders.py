"""Finding an encoder, and converting it on first use."""

import re
from pathlib import Path

import filelock

from tfpath.bundle import Bundle, load
from tfpath.bundle.bundle import read_manifest
from tfpath.bundle.manifest import ENCODER_FILE, MANIFEST_FILE, MODEL_FILE
from tfpath.cohort.features import Origin
from tfpath.errors import BundleError, UsageError
from tfpath.extras import require_train
from tfpath.files import PathLike, cache_key, sha256_of_file
from tfpath.progress import say
from tfpath.settings import DEFAULT_TILE_SIZE_PX, ENCODER_CONFIG_FILES, ENCODER_REPOSITORIES
from tfpath.slides.tiles import Tiling
from tfpath.tasks.embed import Encoder
from tfpath.workflows.bundles import Model, find_bundle
from tfpath.workflows.cache import cache_folder

# Raise it when converted encoders gain something that a cached one would lack.
CONVERSION_VERSION = 2
HUB_ID = re.compile(r"(?:hf[-_]hub:)?(\w[\w.-]*/\w[\w.-]*)")
NAMES_BY_REPOSITORY = {repo.casefold(): name for name, repo in ENCODER_REPOSITORIES.items()}


def find_encoder(encoder: PathLike | Bundle, tiling: Tiling) -> Encoder:
    """Take a name, a ViT's Hub id or file, an encoder bundle, or a grade bundle that has one."""
    if isinstance(encoder, str) and encoder in ENCODER_REPOSITORIES:
        return Encoder(_converted(encoder, encoder, tiling.tile_size), tiling)
    if isinstance(encoder, Bundle) or Path(encoder).is_dir():
        bundle = load(encoder)
        carries_one = ENCODER_FILE in bundle.manifest.sha256
        if not carries_one:
            bundle.require("encoder")
        return Encoder(bundle, tiling, ENCODER_FILE if carries_one else MODEL_FILE)
    if (path := Path(encoder)).is_file():
        files = filter(Path.exists, [path, *map(path.with_name, ENCODER_CONFIG_FILES)])
        key = cache_key(*map(sha256_of_file, files))
        return Encoder(_converted(path, f"file-{key}", tiling.tile_size), tiling)
    if isinstance(encoder, str) and (match := HUB_ID.fullmatch(encoder)):
        name = NAMES_BY_REPOSITORY.get(match[1].casefold(), match[1])
        return Encoder(_converted(name, name.replace("/", "--"), tiling.tile_size), tiling)
    raise UsageError(
        f"No encoder is called '{encoder}'. Choose from {', '.join(ENCODER_REPOSITORIES)}, or give "
        "a vision transformer's Hub id or weights file, or a bundle's folder."
    )


def find_model(model: Model) -> Bundle:
    """Take a bundle of any task, "starter", or an encoder's name."""
    if isinstance(model, str) and model in ENCODER_REPOSITORIES and not Path(model).is_dir():
        return _converted(model, model, DEFAULT_TILE_SIZE_PX)
    return find_bundle(model)


def encoder_for(origin: Origin, given: PathLike | Bundle | None, subject: object) -> Encoder | None:
    """Return the encoder that made some features: the one given, or one converted here before."""
    tiling = Tiling.of(origin.tile_size, origin.tile_mpp, origin.tissue_finder, origin.icc)
    if given is None:
        for path in sorted((cache_folder() / "encoders").glob(f"[!.]*/{MANIFEST_FILE}")):
            manifest = read_manifest(path)
            identity = manifest.encoder and manifest.encoder.hash, manifest.tile_size
            if identity == (origin.encoder_hash, origin.tile_size):
                return find_encoder(path.parent, tiling)
        return None
    found = find_encoder(given, tiling)
    if found.origin != origin:
        raise UsageError(f"{subject}: the encoder was {origin}, but --encoder is {found.origin}.")
    return found


def _converted(source: PathLike, name: str, tile_size: int) -> Bundle:
    path = cache_folder() / "encoders" / f"{name}-{tile_size}px-v{CONVERSION_VERSION}"
    if not path.exists():
        require_train(
            f"Converting {source}, which is done once,",
            f"Or convert it on another machine, and copy its folder from that cache to {path}.",
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_name(f"{path.name}.lock")):
            if not path.exists():  # Another process may have converted it while this one waited.
                say(f"Converting {source} to TFLite. This is done once, and kept in {path}.")
                from tfpath.convert.encoder import convert_encoder

                convert_encoder(source, tile_size, path)
    try:
        return load(path)
    except BundleError as error:
        raise BundleError(f"{error} Or delete {path}, to have it converted again.") from None
