"""Slides that consist of several files."""

import functools
import warnings
from pathlib import Path

from tfpath.files import stamp, walk_files


def member_files(path: Path) -> list[Path]:
    """List every file that holds part of a slide, `path` first."""
    others: list[Path] = []
    match path.suffix.lower():
        case ".mrxs" if path.with_suffix("").is_dir():
            others = walk_files(path.with_suffix(""))
        case ".vms" | ".vmu" if path.is_file():
            lines = path.read_text("latin-1").splitlines()
            named = {line.partition("=")[2].strip() for line in lines}
            others = [other for other in path.parent.iterdir() if other.name in named]
        case ".dcm" if series := dicom_series(path):
            others = [other for other in path.parent.iterdir() if dicom_series(other) == series]
    return [path, *sorted(other for other in others if other != path)]


def dicom_series(path: Path) -> str | None:
    """A file that cannot be read belongs to no series, and so fails with a row of its own."""
    is_dicom = path.suffix.lower() == ".dcm" and path.is_file()
    return _series_uid(path, stamp(path)) if is_dicom else None


@functools.lru_cache(maxsize=2**16)
def _series_uid(path: Path, version: str) -> str | None:
    # Opening a file with OpenSlide reads every other in its folder, and could crash this process.
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(
                path, stop_before_pixels=True, specific_tags=["SeriesInstanceUID"]
            )
            return str(header.SeriesInstanceUID)
    except Exception:  # A damaged header can raise anything.
        return None
