"""Which files are slides, and what each is called."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from tfpath.errors import UsageError
from tfpath.files import Paths, as_paths, printable, strip_suffix, walk_files
from tfpath.settings import OUTPUT_MARKER, RECORD_NAME, SLIDE_SUFFIXES
from tfpath.slides.members import dicom_series, member_files

# Scanners save these beside a slide. Labels and macro images show patients' names.
SIDE_PICTURE = re.compile(
    r"(.+?)[ _.-]+(label|macro|barcode|thumb(nail)?|overview|preview)\.(jpe?g|png|tiff?)", re.I
)


def slide_name(path: Path) -> str:
    return printable(strip_suffix(path.name, SLIDE_SUFFIXES) or path.name)


def find_slides(paths: Paths, *, otherwise: Callable[[Path], bool] | None = None) -> list[Path]:
    """Expand folders. One that holds no slides gives the files that `otherwise` accepts."""
    given = as_paths(paths)
    found: list[Path] = []
    for path in given:
        if not path.exists():
            raise UsageError(f"{path}: does not exist.")
        slides = slides_in(path) if path.is_dir() else [path]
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


def slides_in(folder: Path) -> list[Path]:
    """Search a folder at any depth. Side files, and tfpath's own pictures, are passed over."""
    files = walk_files(folder)
    results = {
        path.parent
        for path in files
        if path.name == RECORD_NAME and (path.parent.parent / OUTPUT_MARKER).exists()
    }
    # An MRXS slide's folder may be copied before its file.
    skipped = results | {path.parent for path in files if path.name.lower() == "slidedat.ini"}
    found = [
        path
        for path in files
        if path.name.lower().endswith(SLIDE_SUFFIXES) and skipped.isdisjoint(path.parents)
    ]
    owners = {(path.parent, name) for path in found for name in (path.name, slide_name(path))}
    parts = {
        part for path in found if path.suffix.lower() != ".dcm" for part in member_files(path)[1:]
    }
    return _one_per_series(
        path
        for path in found
        if path not in parts
        and not ((side := SIDE_PICTURE.fullmatch(path.name)) and (path.parent, side[1]) in owners)
    )


def _one_per_series(paths: Iterable[Path]) -> list[Path]:
    """Drop repeats: a file named twice, and the further files of a DICOM series."""
    first: dict[object, Path] = {}
    for path in paths:
        series = dicom_series(path)
        first.setdefault((path.parent.resolve(), series) if series else path.resolve(), path)
    return list(first.values())
