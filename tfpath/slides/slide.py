"""One `Slide` type over every format."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import openslide

from tfpath.errors import SlideError, TfpathError, UsageError
from tfpath.files import PathLike
from tfpath.slides.discovery import slide_name
from tfpath.slides.heic_source import HEIC_BRANDS, HeicSource
from tfpath.slides.image_source import IMAGE_MAGIC, ImageSource
from tfpath.slides.openslide_source import OpenSlideSource
from tfpath.slides.plane import Plane
from tfpath.slides.resolution import FINEST_MPP, Resolution
from tfpath.slides.source import Level, Rgb, Source, resize
from tfpath.slides.tiff_source import TiffSource

TIFF_MAGIC = (b"II", b"MM")
# Beyond this, enlarging the pixels would hand a model detail that was never scanned.
MAX_UPSAMPLING = 1.5


class Slide:
    """A brightfield RGB image of any size. Positions are level-0 pixels; sizes are microns."""

    def __init__(self, path: Path, source: Source, mpp: float | None = None) -> None:
        self.path = path
        self.source = source
        self.name = slide_name(path)
        self.resolution = source.resolution if mpp is None else Resolution(mpp, mpp, "user")
        self.levels: Sequence[Level] = source.levels
        self.width_px = self.levels[0].width_px
        self.height_px = self.levels[0].height_px

    @property
    def mpp(self) -> float | None:
        """Microns per pixel, or None if neither the file nor the caller stated it."""
        if self.resolution is None:
            return None
        return math.sqrt(self.resolution.x_mpp * self.resolution.y_mpp)

    def downsample_to(self, mpp: float) -> tuple[float, float]:
        """Return how many level-0 pixels, across and down, make one pixel of `mpp` microns."""
        if self.resolution is None:
            raise SlideError(
                f"{self.path}: records no pixel size, so it cannot be read at {mpp:g} µm/px. "
                "Pass the scanner's microns per pixel with --mpp."
            )
        coarsest_mpp = max(self.resolution.x_mpp, self.resolution.y_mpp)
        if coarsest_mpp > MAX_UPSAMPLING * mpp:
            raise SlideError(
                f"{self.path}: at {coarsest_mpp:.4g} µm/px it is over {MAX_UPSAMPLING} times "
                f"coarser than the {mpp:g} µm/px needed. Use a finer scan, or --mpp if the "
                "file's figure is wrong."
            )
        return mpp / self.resolution.x_mpp, mpp / self.resolution.y_mpp

    def read_region(
        self, x_px: int, y_px: int, *, size_px: int | tuple[int, int], mpp: float
    ) -> Rgb:
        """Read `size_px` (width, height) pixels of `mpp` microns each, from a level-0 corner."""
        width_px, height_px = (size_px, size_px) if isinstance(size_px, int) else size_px
        across, down = self.downsample_to(mpp)
        plane = Plane(self.source, min(across, down), band_height_px=0)
        rectangle = x_px, y_px, width_px * across, height_px * down
        patch = plane.read(*(round(value / plane.downsample) for value in rectangle))
        if patch.damaged is not None:
            raise SlideError(f"{self.path}: is corrupt near ({x_px}, {y_px}). Copy it again.")
        return resize(patch.pixels, width_px, height_px)

    def info(self) -> dict[str, Any]:
        return {
            "slide": self.name,
            "width": self.width_px,
            "height": self.height_px,
            "mpp": self.mpp,
            "mpp_source": self.resolution and self.resolution.origin,
            "vendor": self.source.vendor,
            "reader": self.source.reader,
            "levels": [
                {"width": level.width_px, "height": level.height_px, "downsample": level.downsample}
                for level in self.levels
            ],
        }

    def close(self) -> None:
        self.source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Slide({self.name!r}, {self.width_px} × {self.height_px} px, mpp={self.mpp})"


def open_slide(path: PathLike, *, mpp: float | None = None) -> Slide:
    """Open a slide or a plain image. `mpp`, its real microns per pixel, overrides the file's."""
    path = Path(path)
    check_mpp(mpp)
    try:
        return Slide(path, _open_source(path), mpp)
    except TfpathError:
        raise
    # Three libraries parse the header, and a damaged one makes them raise almost anything.
    except Exception as error:
        raise SlideError(
            f"{path}: cannot be opened ({error}). Check that it is a slide and was copied whole."
        ) from error


def check_mpp(mpp: float | None) -> None:
    if mpp is not None and not FINEST_MPP <= mpp < math.inf:
        raise UsageError(f"--mpp is {mpp:g}, but microns per pixel must be at least {FINEST_MPP}.")


def _open_source(path: Path) -> Source:
    with path.open("rb") as file:
        start = file.read(12)
    magic = start[:2]
    if not magic:
        raise SlideError(f"{path}: is empty. Copy it again.")
    if start[4:] in HEIC_BRANDS:
        return HeicSource(path)
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor is None and magic in IMAGE_MAGIC:
        return ImageSource(path)
    # Other vendors' TIFFs overlap, shift or pad their tiles in ways that only OpenSlide knows.
    if magic in TIFF_MAGIC and vendor in (None, "generic-tiff", "aperio"):
        source = TiffSource(path)
        if vendor != "aperio" or source.has_jpeg_tiles:
            return source
        source.close()
    return OpenSlideSource(path)
