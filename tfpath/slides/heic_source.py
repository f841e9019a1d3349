"""A phone's HEIC photograph, which is decoded whole and comes out upright."""

from pathlib import Path

import numpy as np

from tfpath.errors import SlideError
from tfpath.extras import require
from tfpath.slides.image_source import ImageSource
from tfpath.slides.source import Patch, check_size, not_brightfield, to_rgb8

HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1", b"ftyphevc")


class HeicSource(ImageSource):
    vendor, reader = "heic", "pillow-heif"

    def _describe(self, path: Path) -> tuple[int, int]:
        require("heic", f"{path}: as a HEIC photograph, it", "pillow_heif", error=SlideError)
        import pillow_heif

        image = pillow_heif.open_heif(path)
        check_size(path, *image.size, tiled=False)
        if not image.mode.startswith("RGB"):
            raise not_brightfield(path, "a greyscale image")
        self.resolution, self.icc_profile = None, image.info.get("icc_profile")
        return image.size

    def _decode(self, reduction: int) -> Patch:
        import pillow_heif

        try:
            pixels = np.asarray(pillow_heif.open_heif(self._path))
        except ValueError, EOFError, RuntimeError:
            raise SlideError(f"{self._path}: is truncated or corrupt. Copy it again.") from None
        return Patch(to_rgb8(pixels)).reduced(reduction)
