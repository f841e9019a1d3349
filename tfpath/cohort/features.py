"""Feature files: one bag of tile features per slide."""

import contextlib
import functools
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.torch_files import read_torch
from tfpath.errors import SlideError
from tfpath.files import (
    PathLike,
    atomic_file,
    cache_key,
    fingerprint,
    printable,
    stamp,
    strip_suffix,
)
from tfpath.settings import DEFAULT_TISSUE_FINDER, FEATURE_SUFFIXES, SLIDE_SUFFIXES

FORMAT_VERSION = 1
FEATURE_KEYS = ("features", "feats")
UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)
MAX_BAG_BYTES = 1 << 33


@dataclass(frozen=True)
class Origin:
    """How features were made. Features of different origins cannot be mixed."""

    encoder: str = field(compare=False)
    encoder_hash: str
    tile_size: int
    tile_mpp: float
    tissue_finder: str = DEFAULT_TISSUE_FINDER
    icc: bool = False

    def __str__(self) -> str:
        finder = self.tissue_finder
        return (
            (
                f"{self.encoder} ({self.encoder_hash[:8]}) on {self.tile_size} px tiles "
                f"at {self.tile_mpp:g} µm/px"
            )
            + ("" if finder == DEFAULT_TISSUE_FINDER else f", found by {finder}")
            + (", with --icc" if self.icc else "")
        )


@dataclass(frozen=True, eq=False)
class Bag:
    """`coords` are tiles' corners, and `tile_sides` their width and height.

    Both are level-0 pixels, unless `in_microns`. `stated` is what another tool's file says of how
    it was made, by the tool's name: it can only be compared with that tool's other files.
    """

    features: NDArray[np.float32]
    coords: NDArray | None = None
    tile_sides: tuple[float, float] | None = None
    origin: Origin | None = None
    in_microns: bool = False
    stated: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BagFile:
    """Where a bag is stored. `member` names its array in an `.npz` that holds a whole cohort."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        stem = self.member or strip_suffix(self.path.name, FEATURE_SUFFIXES)
        return printable(strip_suffix(stem, SLIDE_SUFFIXES) or stem or self.path.name)

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def fingerprint(self) -> str:
        """An archive of a cohort is not read whole for each bag: it lists their checksums."""
        if self.member is None:
            return fingerprint(self.path)
        entry = _open_archive(self.path, stamp(self.path)).zip.getinfo(f"{self.member}.npy")
        return cache_key(entry.CRC, entry.file_size)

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
                return Bag(np.array(_within_limit(np.load(self.path, "r")), np.float32))
            case ".npz":
                archive = _open_archive(self.path, stamp(self.path))
                names = [self.member] if self.member else archive.files
                _check_size(sum(archive.zip.getinfo(f"{name}.npy").file_size for name in names))
                if self.member:
                    return Bag(np.asarray(archive[self.member], np.float32))
                return Bag(_features_in(archive, self.path), archive.get("coords"))
            case ".pt":
                _check_size(self.path.stat().st_size)
                if isinstance(content := read_torch(self.path, SlideError), dict):
                    return Bag(_features_in(content, self.path), content.get("coords"))
                return Bag(np.asarray(content, np.float32))
            case _:
                return _read_hdf5(self.path)


def read_features(path: PathLike) -> NDArray[np.float32]:
    """Return one slide's features, a row for each tile, from a file of any tool."""
    return BagFile(Path(path)).read().features


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in FEATURE_SUFFIXES


def bags_in(path: Path) -> list[BagFile]:
    """List a file's bags: one, unless it is an `.npz` with an array per slide."""
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with contextlib.suppress(*UNREADABLE), np.load(path) as archive:
            if archive.files and {*FEATURE_KEYS, "coords"}.isdisjoint(archive.files):
                return [BagFile(path, member) for member in archive.files]
    return [BagFile(path)]


def without_twins(paths: list[Path]) -> list[Path]:
    """CLAM writes each bag twice, and only the copy in `h5_files` has the coordinates."""
    given = set(paths)
    return [
        path
        for path in paths
        if path.suffix != ".pt" or path.parent.parent / "h5_files" / f"{path.stem}.h5" not in given
    ]


def write_bag(path: Path, bag: Bag, **attributes: str | float) -> None:
    with atomic_file(path) as temporary, h5py.File(temporary, "w") as file:
        file["features"] = bag.features
        file["coords"] = bag.coords
        file.attrs.update(vars(bag.origin) | attributes)
        file.attrs.update(tfpath_format_version=FORMAT_VERSION, tile_sides_px=bag.tile_sides)


@functools.lru_cache(maxsize=1)
def _open_archive(path: Path, version: str) -> Any:
    """Opening lists every member, which for each bag of a cohort would take quadratic time."""
    return np.load(path)


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BAG_BYTES:
        raise ValueError(f"it holds {size_bytes:,} bytes, and a bag's limit is {MAX_BAG_BYTES:,}")


def _within_limit(array: Any) -> Any:
    _check_size(max(array.dtype.itemsize, 4) * int(array.size))
    return array


def _check_dataset(file: h5py.File, key: str) -> None:
    """HDF5 lets a dataset stand for the content of any other file."""
    is_here = isinstance(file.get(key, getlink=True), h5py.HardLink)
    dataset = file[key] if is_here else None
    if not isinstance(dataset, h5py.Dataset) or dataset.external or dataset.is_virtual:
        raise ValueError(f"its '{key}' is not an array that is stored in the file itself")
    _within_limit(dataset)


def _features_in(arrays: Any, path: Path) -> NDArray[np.float32]:
    for key in FEATURE_KEYS:
        if key in arrays:
            return np.asarray(_within_limit(arrays[key]), np.float32)
    names = ", ".join(list(arrays)[:5]) or "nothing"
    found = "coordinates only" if "coords" in arrays else f"only {names}"
    raise SlideError(f"{path}: holds {found}, and no features. Extract its features first.")


def _read_hdf5(path: Path) -> Bag:
    with h5py.File(path) as file:
        for key in filter(file.__contains__, (*FEATURE_KEYS, "coords")):
            _check_dataset(file, key)
        features, attributes = _features_in(file, path), file.attrs
        coords = file["coords"][()] if "coords" in file else None
        if "tfpath_format_version" not in attributes:
            return _foreign_bag(file, features, coords)
        if attributes["tfpath_format_version"] > FORMAT_VERSION:
            raise SlideError(f"{path}: was written in a newer format. Upgrade tfpath.")
        origin = Origin(
            attributes["encoder"],
            attributes["encoder_hash"],
            int(attributes["tile_size"]),
            float(attributes["tile_mpp"]),
            attributes["tissue_finder"],
            bool(attributes.get("icc")),
        )
        width_px, height_px = attributes["tile_sides_px"].tolist()
        return Bag(features, coords, (width_px, height_px), origin)


def _foreign_bag(file: h5py.File, features: NDArray, coords: NDArray | None) -> Bag:
    """STAMP has its attributes on the root, TRIDENT on the datasets, and CLAM has none."""
    root = file.attrs
    of_features, of_coords = (
        dict(getattr(file.get(key), "attrs", {})) for key in ("features", "coords")
    )
    in_microns = root.get("unit") == "um" or "tile_size_um" in root
    side = root.get("tile_size_um") if in_microns else of_coords.get("patch_size_level0")
    stated = {}
    if "extractor" in root:
        stated["STAMP"] = f"{root['extractor']} on {float(side or 0):g} µm tiles"
    if "encoder" in of_features:
        size_px, power = (
            float(of_coords.get(k, 0)) for k in ("patch_size", "target_magnification")
        )
        stated["TRIDENT"] = f"{of_features['encoder']} on {size_px:g} px tiles at {power:g}×"
    sides = (float(side), float(side)) if side else None
    return Bag(features, coords, sides, in_microns=in_microns, stated=stated)
