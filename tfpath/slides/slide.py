"""One `Slide` type over every format."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import openslide
import shapely
import simplejpeg
from numpy.typing import NDArray

from tfpath.errors import SlideError, TfpathError, UsageError
from tfpath.files import PathLike, cache_key, fingerprint
from tfpath.slides.colour import to_srgb
from tfpath.slides.discovery import slide_name
from tfpath.slides.heic_source import HEIC_BRANDS, HeicSource
from tfpath.slides.image_source import IMAGE_MAGIC, ImageSource
from tfpath.slides.openslide_source import OpenSlideSource
from tfpath.slides.plane import Plane
from tfpath.slides.resolution import FINEST_MPP, Resolution
from tfpath.slides.roi import read_roi, roi_mask
from tfpath.slides.source import Level, Mask, Rgb, Source, resize
from tfpath.slides.tiff_source import TiffSource

TIFF_MAGIC = (b"II", b"MM")
# Beyond this, enlarging the pixels would hand a model detail that was never scanned.
MAX_UPSAMPLING = 1.5
COARSEST_MPP = 1000
NOTEBOOK_PX = 640


class Slide:
    """A brightfield RGB image of any size. Positions are level-0 pixels; sizes are microns.

    `roi` is the region that a user's outlines keep, or None for the whole slide.
    """

    def __init__(
        self,
        path: Path,
        source: Source,
        mpp: float | None = None,
        roi: Path | None = None,
        icc: bool = False,
    ) -> None:
        self.path = path
        self.source = source
        self.name = slide_name(path)
        self.resolution = source.resolution if mpp is None else Resolution(mpp, mpp, "user")
        self.levels: Sequence[Level] = source.levels
        self.width_px = self.levels[0].width_px
        self.height_px = self.levels[0].height_px
        self.roi = roi and read_roi(roi, (self.width_px, self.height_px), source.bounds_offset_px)
        self.recolour = to_srgb(path, source.icc_profile) if icc and source.icc_profile else None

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

    def plane(self, downsample: float, band_height_px: float = 0) -> Plane:
        return Plane(self.source, downsample, band_height_px, self.recolour)

    def in_roi(self, points_px: NDArray) -> Mask:
        if self.roi is None:
            return np.ones(len(points_px), bool)
        return shapely.intersects_xy(self.roi, points_px)

    def roi_mask(self, shape: tuple[int, ...]) -> Mask | None:
        """Return the region on a picture that spans the slide."""
        return (
            None if self.roi is None else roi_mask(self.roi, (self.width_px, self.height_px), shape)
        )

    def read_region(
        self, x_px: int, y_px: int, *, size_px: int | tuple[int, int], mpp: float
    ) -> Rgb:
        """Read `size_px` (width, height) pixels of `mpp` microns each, from a level-0 corner."""
        width_px, height_px = (size_px, size_px) if isinstance(size_px, int) else size_px
        across, down = self.downsample_to(mpp)
        plane = self.plane(min(across, down))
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
            "icc_profile": bool(self.source.icc_profile),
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

    def _repr_jpeg_(self) -> bytes:
        """A notebook shows the overview."""
        from tfpath.slides.overview import read_overview

        shrink = max(self.width_px, self.height_px, NOTEBOOK_PX) / NOTEBOOK_PX
        return simplejpeg.encode_jpeg(read_overview(self, downsample=shrink).pixels)

    def __repr__(self) -> str:
        return f"Slide({self.name!r}, {self.width_px} × {self.height_px} px, mpp={self.mpp})"


class Reading(NamedTuple):
    """How one slide is to be opened."""

    mpp: float | None = None
    roi: Path | None = None
    icc: bool = False

    def open(self, path: Path) -> Slide:
        return open_slide(path, mpp=self.mpp, roi=self.roi, icc=self.icc)

    @property
    def key(self) -> str:
        return cache_key(self.mpp, self.roi and fingerprint(self.roi), self.icc)


def open_slide(
    path: PathLike, *, mpp: float | None = None, roi: PathLike | None = None, icc: bool = False
) -> Slide:
    """Open a slide or a plain image.

    `mpp`, its real microns per pixel, overrides the file's. `roi` is a file of outlines to keep or
    leave out. `icc` applies the slide's colour profile, if it has one.
    """
    path = Path(path)
    check_mpp(mpp)
    try:
        with ExitStack() as on_error:
            source = on_error.enter_context(closing(_open_source(path)))
            slide = Slide(path, source, mpp, None if roi is None else Path(roi), icc)
            on_error.pop_all()
            return slide
    except TfpathError:
        raise
    # Three libraries parse the header, and a damaged one makes them raise almost anything.
    except Exception as error:
        raise SlideError(
            f"{path}: cannot be opened ({error}). Check that it is a slide and was copied whole."
        ) from error


def check_mpp(mpp: float | None, subject: str = "--mpp") -> None:
    if mpp is not None and not FINEST_MPP <= mpp <= COARSEST_MPP:
        raise UsageError(
            f"{subject} is {mpp:g}, but must be from {FINEST_MPP} to {COARSEST_MPP} µm/px."
        )


def check_regular(path: Path) -> None:
    """Opening a pipe or a device could wait for ever."""
    if not path.is_file():
        found = "is not a regular file" if path.exists() else "is missing, or a broken link"
        raise SlideError(f"{path}: {found}. Give the slide's own file.")


def _open_source(path: Path) -> Source:
    check_regular(path)
    with path.open("rb") as file:
        start = file.read(12)
    magic = start[:2]
    if not magic:
        raise SlideError(f"{path}: is empty. Copy it again.")
    if start[4:] in HEIC_BRANDS:
        return HeicSource(path)
    vendor = openslide.OpenSlide.detect_format(path)
    # An MRXS file is itself a JPEG, of the whole glass with its label.
    if path.suffix.lower() == ".mrxs" and not path.with_suffix("").is_dir():
        raise SlideError(f"{path}: needs its folder {path.stem} beside it. Copy that too.")
    if vendor is None and magic in IMAGE_MAGIC and path.suffix.lower() != ".mrxs":
        return ImageSource(path)
    # Other vendors' TIFFs overlap, shift or pad their tiles in ways that only OpenSlide knows.
    if magic in TIFF_MAGIC and vendor in (None, "generic-tiff", "aperio"):
        source = TiffSource(path)
        if not source.needs_openslide:
            return source
        source.close()
        if vendor is None:
            raise SlideError(f"{path}: holds raw YCbCr samples. Save it as RGB, or with JPEG.")
    return OpenSlideSource(path)
