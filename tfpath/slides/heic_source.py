"""A phone's HEIC photograph, which is decoded whole and comes out upright."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tfpath.errors import SlideError
from tfpath.slides.array_source import ArraySource
from tfpath.slides.source import check_size, not_brightfield, to_rgb8

HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1", b"ftyphevc")


class HeicSource(ArraySource):
    vendor, reader = "heic", "pillow-heif"

    def __init__(self, path: Path) -> None:
        if find_spec("pillow_heif") is None:
            raise SlideError(
                f"{path}: is a HEIC photograph, which needs the heic extra. In a clone of tfpath, "
                "run: pip install '.[heic]'"
            )
        import pillow_heif

        image = pillow_heif.open_heif(path)
        check_size(path, *image.size, tiled=False)
        if not image.mode.startswith("RGB"):
            raise not_brightfield(path, "a greyscale image")
        super().__init__(to_rgb8(np.array(image)), None)
