"""An encoder's published weights, from the Hub or from a file, and what is said about them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 that some files hold.
import numpy as np
from huggingface_hub.repocard import metadata_load
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from tfpath.cohort.torch_files import read_torch
from tfpath.errors import UsageError
from tfpath.files import PathLike
from tfpath.settings import ENCODER_CONFIG_FILES, ENCODER_REPOSITORIES
from tfpath.weights.hub import fetch_side_files, fetch_weights

CARD_FILE = "README.md"
OPEN_LICENCES = {"apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "cc-by-4.0", "cc0-1.0"}


@dataclass(frozen=True)
class Checkpoint:
    name: str
    path: Path
    config: dict[str, Any]
    licence: str | None = None

    @property
    def may_be_shared(self) -> bool:
        """An unknown licence may be UNI's, which forbids passing on a converted copy."""
        return self.licence in OPEN_LICENCES

    def read(self) -> dict[str, NDArray]:
        if self.path.suffix.lower() != ".safetensors":
            state = read_torch(self.path, UsageError)
            return state if isinstance(state, dict) else {}
        try:
            return {key: np.asarray(of, np.float32) for key, of in load_file(self.path).items()}
        except SafetensorError as error:
            raise UsageError(f"{self.path}: is damaged ({error}). Copy it again.") from None


def find_checkpoint(source: PathLike) -> Checkpoint:
    """Take an encoder's name, a Hub id, or a file, beside which its config may lie."""
    name = str(source)
    if name not in ENCODER_REPOSITORIES and (path := Path(source).absolute()).is_file():
        is_generic = path.stem in ("model", "pytorch_model")
        return Checkpoint(path.parent.name if is_generic else path.stem, path, _config(path))
    repository = ENCODER_REPOSITORIES.get(name, name)
    path = fetch_weights(repository)
    if name in ENCODER_REPOSITORIES:  # Their shapes say all that is needed.
        return Checkpoint(name, path, {}, "cc-by-nc-nd-4.0" if name == "uni" else "apache-2.0")
    fetch_side_files(repository, path, [*ENCODER_CONFIG_FILES, CARD_FILE])
    card = path.with_name(CARD_FILE)
    licence = (metadata_load(card) or {}).get("license") if card.exists() else None
    return Checkpoint(name, path, _config(path), licence and str(licence))


def _config(weights: Path) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path in filter(Path.exists, map(weights.with_name, ENCODER_CONFIG_FILES)):
        try:
            config |= json.loads(path.read_bytes())
        except (ValueError, TypeError) as error:
            raise UsageError(f"{path}: cannot be read as a model's config ({error}).") from None
    return config
