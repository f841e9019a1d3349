"""Feature files: one bag of tile features per slide."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from tfpath.errors import SlideError
from tfpath.files import atomic_file, strip_suffix
from tfpath.settings import FEATURE_SUFFIXES, SLIDE_SUFFIXES

FORMAT_VERSION = 1
FEATURE_KEYS = ("features", "feats")
UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Origin:
    """How features were made. Features of different origins cannot be mixed."""

    encoder: str
    encoder_hash: str
    tile_size: int
    tile_mpp: float

    def __str__(self) -> str:
        return (
            f"{self.encoder} ({self.encoder_hash[:8]}) on {self.tile_size} px tiles "
            f"at {self.tile_mpp:g} µm/px"
        )


@dataclass(frozen=True, eq=False)
class Bag:
    """`coords` are tiles' corners, and `tile_sides_px` their width and height, at level 0."""

    features: NDArray[np.float32]
    coords: NDArray | None = None
    tile_sides_px: tuple[int, int] | None = None
    origin: Origin | None = None


@dataclass(frozen=True)
class BagFile:
    """Where a bag is stored. `member` names its array in an `.npz` that holds a whole cohort."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        stem = self.member or strip_suffix(self.path.name, FEATURE_SUFFIXES)
        return strip_suffix(stem, SLIDE_SUFFIXES) or stem

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def read(self) -> Bag:
        try:
            bag = self._read()
        except UNREADABLE as error:
            raise SlideError(f"{self}: cannot be read as a feature file ({error}).") from None
        features = bag.features
        if features.ndim != 2 or not features.size:
            raise SlideError(
                f"{self}: its features have shape {features.shape}, but a bag needs one row per "
                "tile and must not be empty."
            )
        if not np.isfinite(features).all():
            raise SlideError(f"{self}: its features hold NaN or infinity. Extract them again.")
        return bag

    def _read(self) -> Bag:
        match self.path.suffix.lower():
            case ".npy":
                return Bag(np.load(self.path).astype(np.float32))
            case ".npz":
                with np.load(self.path) as archive:
                    return Bag(archive[self.member or FEATURE_KEYS[0]].astype(np.float32))
            case ".pt":
                raise SlideError(f"{self}: PyTorch files are not read. Save the tensor as .npy.")
            case _:
                return _read_hdf5(self.path)


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in FEATURE_SUFFIXES


def bags_in(path: Path) -> list[BagFile]:
    """List a file's bags: one, unless it is an `.npz` with an array per slide."""
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with np.load(path) as archive:
            if archive.files and FEATURE_KEYS[0] not in archive.files:
                return [BagFile(path, member) for member in archive.files]
    return [BagFile(path)]


def write_bag(path: Path, bag: Bag, **attributes: str | float) -> None:
    with atomic_file(path) as temporary, h5py.File(temporary, "w") as file:
        file["features"] = bag.features
        file["coords"] = bag.coords
        file.attrs.update(vars(bag.origin) | attributes)
        file.attrs.update(tfpath_format_version=FORMAT_VERSION, tile_sides_px=bag.tile_sides_px)


def _read_hdf5(path: Path) -> Bag:
    with h5py.File(path) as file:
        key = next((key for key in FEATURE_KEYS if key in file), None)
        if key is None:
            found = (
                "coordinates only" if "coords" in file else f"only {', '.join(file) or 'nothing'}"
            )
            raise SlideError(f"{path}: holds {found}, and no features. Extract its features first.")
        features = np.asarray(file[key], np.float32)
        attributes = file.attrs
        if "tfpath_format_version" not in attributes:
            return Bag(features, np.asarray(file["coords"]) if "coords" in file else None)
        if attributes["tfpath_format_version"] > FORMAT_VERSION:
            raise SlideError(f"{path}: was written in a newer format. Upgrade tfpath.")
        origin = Origin(
            attributes["encoder"],
            attributes["encoder_hash"],
            int(attributes["tile_size"]),
            float(attributes["tile_mpp"]),
        )
        width_px, height_px = attributes["tile_sides_px"].tolist()
        return Bag(features, file["coords"][()], (width_px, height_px), origin)
