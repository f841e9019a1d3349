"""Decoding JPEG and JPEG 2000 at reduced scale."""

import re

import cv2
import imagecodecs
import numpy as np
import simplejpeg

from tfpath.slides.source import Rgb

BLOCK_PX = 16
# A wavelet's samples lie on every other pixel, and an average's between two.
QUARTER_SHIFT = np.array([-0.07, 0.83, 0.24], np.float32)
# Says that the samples are RGB. A JFIF marker, which means YCbCr, takes precedence over it.
ADOBE_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
# Some cameras pad a segment by a few bytes, or misstate a header's version.
HARMLESS = re.compile(r"data: \d extraneous bytes|Invalid SOS parameters|JFIF revision|ICC marker")


def decode_jpeg(data: bytes, reduction: int, size_px: tuple[int, int]) -> Rgb:
    """Raise `ValueError` if it is damaged, or not of the width and at most the height stated.

    Unless it is strict, libjpeg paints noise over damage and only warns.
    """
    width_px, height_px = (-(-side // reduction) for side in size_px)
    # Some encoders round a strip up to whole blocks. A stream that claims more does not fit.
    buffer = np.empty((width_px + BLOCK_PX) * (height_px + BLOCK_PX) * 3, np.uint8)
    try:
        pixels = simplejpeg.decode_jpeg(data, min_width=width_px, buffer=buffer)
    except ValueError as error:
        if not HARMLESS.search(str(error)):
            raise
        pixels = simplejpeg.decode_jpeg(data, min_width=width_px, buffer=buffer, strict=False)
    if not 0 <= pixels.shape[1] - width_px < BLOCK_PX:
        raise ValueError(f"it is not {size_px[0]} px wide")
    return pixels[:height_px, :width_px]


def whole_stream(tile: bytes, tables: bytes | None, *, is_rgb: bool) -> bytes:
    """Join a TIFF's tile to the tables that its tiles share, without the markers between them."""
    return b"".join([tables[:-2] if tables else tile[:2], ADOBE_RGB_MARKER * is_rgb, tile[2:]])


def decode_half(data: bytes) -> Rgb:
    """Decode JPEG 2000 at half scale, which skips half the work."""
    pixels = imagecodecs.jpeg2k_decode(data, skipres=1)
    if pixels.shape[2:] != (3,) or pixels.dtype != np.uint8:
        raise ValueError("it is not 8-bit RGB")
    shifted = cv2.sepFilter2D(
        pixels, -1, QUARTER_SHIFT, QUARTER_SHIFT, borderType=cv2.BORDER_REPLICATE
    )
    return np.asarray(shifted, np.uint8)
