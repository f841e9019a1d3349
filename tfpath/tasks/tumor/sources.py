"""Finding examples of tumour: tiles in class folders, loose or zipped, or slides with outlines."""

import functools
import itertools
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tfpath.cohort.labels import SPLIT_NAMES
from tfpath.cohort.names import comparable, names_tumor
from tfpath.errors import UsageError
from tfpath.files import Paths, as_paths, stamp, strip_suffix, walk_files
from tfpath.progress import listing, say
from tfpath.settings import SLIDE_SUFFIXES
from tfpath.slides.discovery import check_distinct, find_slides, slide_name
from tfpath.slides.outlines import OUTLINE_SUFFIXES

TILE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
MAX_MEMBER_BYTES = 1 << 28


class Source(NamedTuple):
    """A slide with `outlines`, or else a tile, which may be a `member` of a zip file.

    A tile's `name` ends in its checksum, as many sets number theirs from 1.
    """

    name: str
    path: Path
    folders: tuple[str, ...]
    split: str | None
    member: str | None = None
    outlines: Path | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def content(self) -> bytes:
        if self.member is None:
            return self.path.read_bytes()
        archive = _archive(self.path, stamp(self.path))
        if archive.getinfo(self.member).file_size > MAX_MEMBER_BYTES:
            raise ValueError(f"it unpacks to over the limit of {MAX_MEMBER_BYTES:,} bytes")
        return archive.read(self.member)


def find_sources(data: Paths) -> list[Source]:
    slides, tiles = [], []
    for root in as_paths(data):
        if not root.exists():
            raise UsageError(f"{root}: does not exist.")
        files = walk_files(root) if root.is_dir() else [root]
        nearby = files if root.is_dir() else sorted(root.parent.iterdir())
        drawn = [path for path in nearby if path.suffix.lower() in OUTLINE_SUFFIXES]
        if outlined := drawn and _outlined(root, drawn):
            slides += outlined
        else:
            tiles += [tile for path in files for tile in _tiles_in(root, path)]
    if bool(slides) == bool(tiles):
        raise UsageError(
            "Give either tiles in a folder or zip file per class, such as tumor/ and normal/, or "
            "slides, each with a .geojson or .xml file of its name."
        )
    check_distinct((source.name, source) for source in slides)
    return slides or tiles


def tumor_test(names: Collection[str], positive: str | None) -> Callable[[str], bool]:
    """Say which of some classes are tumour: `positive`, or else those that are called so."""
    wanted = {comparable(name.strip()) for name in (positive or "").split(",")}
    test = (lambda name: comparable(name) in wanted) if positive else names_tumor
    if not any(map(test, names)):
        raise UsageError(
            f"No class is called {positive or 'tumor'}; found {listing(sorted(names)) or 'none'}. "
            "Name the tumour class with --positive."
        )
    return test


def class_depth(tiles: list[Source], positive: str | None) -> int:
    """Return which of a tile's folders is its class: the first that tells tumour from the rest."""
    test = tumor_test({name for tile in tiles for name in tile.folders}, positive)
    for depth in range(min(len(tile.folders) for tile in tiles)):
        if len({test(tile.folders[depth]) for tile in tiles}) == 2:
            return depth
    raise UsageError("The tiles must be in a folder for tumour, beside at least one for the rest.")


@functools.lru_cache(maxsize=4)
def _archive(path: Path, version: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise UsageError(f"{path}: is damaged ({error}). Copy it again.") from None


def _place(
    root: Path, path: Path, inner: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], str | None]:
    """Return the folders from `root` down to a file, and apart from them its split."""
    outer = (root.absolute().name, *path.relative_to(root).parts[:-1]) if root.is_dir() else ()
    parts = [name for name, _ in itertools.groupby((*outer, *inner))]
    splits = [SPLIT_NAMES[name.lower()] for name in parts if name.lower() in SPLIT_NAMES]
    folders = tuple(name for name in parts if name.lower() not in SPLIT_NAMES)
    return folders, splits[-1] if splits else None


def _outlined(root: Path, drawn: list[Path]) -> list[Source]:
    by_name: dict[str, list[Path]] = {}
    for path in drawn:
        by_name.setdefault(comparable(strip_suffix(path.stem, SLIDE_SUFFIXES)), []).append(path)
    sources, bare = [], []
    for path in find_slides(root, otherwise=lambda _: True):
        match by_name.get(comparable(name := slide_name(path)), []):
            case []:
                bare.append(name)
            case [outlines]:
                sources.append(Source(name, path, *_place(root, path), outlines=outlines))
            case [first, second, *_]:
                raise UsageError(f"{first} and {second} could each outline {path}. Keep one.")
    if sources and bare:
        say(f"Slides without outlines, left out: {len(bare):,} ({listing(bare, 3)}).")
    return sources


def _tiles_in(root: Path, path: Path) -> list[Source]:
    if path.suffix.lower() in TILE_SUFFIXES:
        return [
            Source(f"{path.stem}#{zlib.crc32(path.read_bytes()):08x}", path, *_place(root, path))
        ]
    if path.suffix.lower() != ".zip":
        return []
    tiles = []
    for info in _archive(path, stamp(path)).infolist():
        inner = PurePosixPath(info.filename)
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in inner.parts)
        if inner.suffix.lower() in TILE_SUFFIXES and not is_hidden:
            place = _place(root, path, (path.stem, *inner.parts[:-1]))
            tiles.append(Source(f"{inner.stem}#{info.CRC:08x}", path, *place, info.filename))
    return tiles
