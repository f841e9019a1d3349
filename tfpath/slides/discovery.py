"""Which files are slides, and what each is called."""

from collections.abc import Iterable
from pathlib import Path

import openslide

from tfpath.files import strip_suffix, walk_files
from tfpath.settings import OUTPUT_MARKER, RECORD_NAME, SLIDE_SUFFIXES

DICOM_SERIES = "dicom.SeriesInstanceUID"


def slide_name(path: Path) -> str:
    return strip_suffix(path.name, SLIDE_SUFFIXES) or path.name


def slides_in(folder: Path) -> list[Path]:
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


def one_per_series(paths: Iterable[Path]) -> list[Path]:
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
