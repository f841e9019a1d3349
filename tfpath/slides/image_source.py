"""PNG and JPEG files: one level that is one chunk."""

import threading
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image

from tfpath.errors import SlideError
from tfpath.slides.jpeg import decode_jpeg
from tfpath.slides.resolution import UM_PER_INCH, tag_resolution
from tfpath.slides.source import Level, Patch, Rgb, Source, check_size, not_brightfield, to_rgb8

IMAGE_MAGIC = (b"\xff\xd8", b"\x89P")
# By EXIF orientation: whether to swap rows and columns, then the direction of each.
UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_pillow_limit_lock = threading.Lock()


class ImageSource(Source):
    reader = "image"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._decode_lock = threading.Lock()
        self._decoded: tuple[int, Patch] | None = None
        width_px, height_px = self._describe(path)
        self.levels = [Level(width_px, height_px, 1, width_px, height_px)]

    def _describe(self, path: Path) -> tuple[int, int]:
        """Set the vendor and the resolution, and return the upright size."""
        with read_header(path, ("JPEG", "PNG")) as header:
            self.vendor = str(header.format).lower()
            self._stored_px = width_px, height_px = header.size
            check_size(path, width_px, height_px, tiled=False)
            if header.mode not in ("RGB", "RGBA", "P"):
                raise not_brightfield(path, f"a greyscale or CMYK image (mode {header.mode})")
            x_dpi, y_dpi = header.info.get("dpi", (0, 0))
            self.icc_profile = header.info.get("icc_profile")
            exif = {} if self.vendor == "png" else header.getexif()
            self._upright = UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1), (False, 1, 1))
            if self._upright[0]:
                width_px, height_px, x_dpi, y_dpi = height_px, width_px, y_dpi, x_dpi
        self.resolution = tag_resolution(float(x_dpi), float(y_dpi), UM_PER_INCH)
        return width_px, height_px

    def read_chunk(self, level: int, column: int, row: int, reduction: int) -> Patch:
        # Threads that arrive together must not each decode a copy of the whole image.
        with self._decode_lock:
            if self._decoded is None or self._decoded[0] != reduction:
                self._decoded = reduction, self._decode(reduction)
            return self._decoded[1]

    def close(self) -> None:
        self._decoded = None

    def _decode(self, reduction: int) -> Patch:
        try:
            if self.vendor == "png":
                return Patch(decode_picture(self._path.read_bytes())).reduced(reduction)
            pixels = decode_jpeg(self._path.read_bytes(), reduction, self._stored_px)
        except ValueError:
            raise SlideError(f"{self._path}: is truncated or corrupt. Copy it again.") from None
        swapped, down, across = self._upright
        pixels = np.asarray(cv2.transpose(pixels), np.uint8) if swapped else pixels
        return Patch(pixels[::down, ::across])


def decode_picture(content: bytes) -> Rgb:
    pixels = (
        cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED) if content else None
    )
    if pixels is None or pixels.ndim != 3 or pixels.dtype.kind != "u":
        raise ValueError("it is no colour picture")
    swap = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
    return to_rgb8(cv2.cvtColor(pixels, swap, dst=pixels))


def read_header(file: Path | BinaryIO, formats: tuple[str, ...]) -> Image.Image:
    # Pillow's process-wide limit is below real sections. It decodes nothing here, and ours applies.
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=formats)
        finally:
            Image.MAX_IMAGE_PIXELS = limit
