"""PNG and JPEG files: one level that is one chunk."""

import threading
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from tfpath.errors import SlideError
from tfpath.slides.resolution import UM_PER_INCH, tag_resolution
from tfpath.slides.source import Level, Patch, check_size, not_brightfield, to_rgb8

IMAGE_MAGIC = (b"\xff\xd8", b"\x89P")
JPEG_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
QUARTER_TURN_ORIENTATIONS = (5, 6, 7, 8)
_pillow_limit_lock = threading.Lock()


class ImageSource:
    reader = "opencv"
    bounds_offset_px = (0, 0)

    def __init__(self, path: Path) -> None:
        self._path = path
        self._decode_lock = threading.Lock()
        self._decoded: tuple[int, Patch] | None = None
        width_px, height_px = self._describe(path)
        self.levels = [Level(width_px, height_px, 1, width_px, height_px)]

    def _describe(self, path: Path) -> tuple[int, int]:
        """Set the vendor and the resolution, and return the upright size."""
        with _read_header(path) as header:
            self.vendor = str(header.format).lower()
            width_px, height_px = header.size
            check_size(path, width_px, height_px, tiled=False)
            if header.mode not in ("RGB", "RGBA", "P"):
                raise not_brightfield(path, f"a greyscale or CMYK image (mode {header.mode})")
            x_dpi, y_dpi = header.info.get("dpi", (0, 0))
            # OpenCV turns a photograph upright as it decodes it.
            if self.vendor != "png" and (
                header.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURN_ORIENTATIONS
            ):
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
        flags = cv2.IMREAD_UNCHANGED if self.vendor == "png" else JPEG_FLAGS[reduction]
        pixels = cv2.imdecode(np.fromfile(self._path, np.uint8), flags)
        if pixels is None:
            raise SlideError(f"{self._path}: is truncated or corrupt. Copy it again.")
        swap = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        patch = Patch(to_rgb8(cv2.cvtColor(pixels, swap, dst=pixels), 8 * pixels.itemsize))
        return patch.reduced(reduction) if self.vendor == "png" else patch


def _read_header(path: Path) -> Image.Image:
    # Pillow's process-wide limit is below real sections. It decodes nothing here, and ours applies.
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=("JPEG", "PNG"))
        finally:
            Image.MAX_IMAGE_PIXELS = limit
