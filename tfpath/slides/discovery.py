"""Which files are slides, and what each is called."""

from collections.abc import Callable, Iterable
from pathlib import Path

import openslide

from tfpath.errors import UsageError
from tfpath.files import Paths, as_paths, strip_suffix, walk_files
from tfpath.settings import OUTPUT_MARKER, RECORD_NAME, SLIDE_SUFFIXES

DICOM_SERIES = "dicom.SeriesInstanceUID"


def slide_name(path: Path) -> str:
    return strip_suffix(path.name, SLIDE_SUFFIXES) or path.name


def find_slides(paths: Paths, *, otherwise: Callable[[Path], bool] | None = None) -> list[Path]:
    """Expand folders. One that holds no slides gives the files that `otherwise` accepts."""
    given = as_paths(paths)
    found: list[Path] = []
    for path in given:
        if not path.exists():
            raise UsageError(f"{path}: does not exist.")
        slides = _slides_in(path) if path.is_dir() else [path]
        found += filter(otherwise, walk_files(path)) if otherwise and not slides else slides
    if not found:
        raise UsageError(
            f"Found no slides{' or feature files' if otherwise else ''} in "
            f"{', '.join(map(str, given)) or 'the call'}. Slides end in {' '.join(SLIDE_SUFFIXES)}."
        )
    return _one_per_series(found)


def check_distinct(named: Iterable[tuple[str, object]]) -> None:
    """Results and labels go by slide name, and some file systems ignore letter case."""
    first: dict[str, object] = {}
    for name, source in named:
        if (other := first.setdefault(name.casefold(), source)) != source:
            raise UsageError(f"{other} and {source} have the same slide name. Rename one of them.")


def _slides_in(folder: Path) -> list[Path]:
    """Search a folder at any depth. Side files, and tfpath's own pictures, are passed over."""
    files = walk_files(folder)
    skipped = {path.with_suffix("") for path in files if path.suffix.lower() == ".mrxs"}
    skipped |= {
        path.parent
        for path in files
        if path.name == RECORD_NAME and (path.parent.parent / OUTPUT_MARKER).exists()
    }
    return [
        path
        for path in files
        if path.name.lower().endswith(SLIDE_SUFFIXES) and skipped.isdisjoint(path.parents)
    ]


def _one_per_series(paths: Iterable[Path]) -> list[Path]:
    """Drop repeats: a file named twice, and the further files of a DICOM series."""
    first: dict[str | Path, Path] = {}
    for path in paths:
        first.setdefault(_dicom_series(path) or path.resolve(), path)
    return list(first.values())


def _dicom_series(path: Path) -> str | None:
    if path.suffix.lower() != ".dcm":
        return None
    try:
        with openslide.OpenSlide(path) as handle:
            return handle.properties.get(DICOM_SERIES)
    except openslide.OpenSlideError:  # It stays in the list, to fail with its own row.
        return None
