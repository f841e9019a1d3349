"""Decoding JPEG strictly. Left to itself, libjpeg paints noise over damage and only warns."""

import re

import simplejpeg

from tfpath.slides.source import Rgb

# Says that the samples are RGB. A JFIF marker, which means YCbCr, takes precedence over it.
ADOBE_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
# Some cameras pad a segment by a few bytes, or misstate a header's version.
HARMLESS = re.compile(r"data: \d extraneous bytes|Invalid SOS parameters|JFIF revision|ICC marker")


def decode_jpeg(data: bytes, reduction: int, largest_px: tuple[int, int]) -> Rgb:
    """Raise `ValueError` if it is damaged, or wider or higher than `largest_px`."""
    height_px, width_px, *_ = simplejpeg.decode_jpeg_header(data, strict=False)
    if width_px > largest_px[0] or height_px > largest_px[1]:
        raise ValueError(f"it claims {width_px} × {height_px} px")
    scale = {"min_width": -(-width_px // reduction), "min_height": -(-height_px // reduction)}
    try:
        return simplejpeg.decode_jpeg(data, **scale)
    except ValueError as error:
        if not HARMLESS.search(str(error)):
            raise
        return simplejpeg.decode_jpeg(data, strict=False, **scale)


def whole_stream(tile: bytes, tables: bytes | None, *, is_rgb: bool) -> bytes:
    """Join a TIFF's tile to the tables that its tiles share, without the markers between them."""
    return b"".join([tables[:-2] if tables else tile[:2], ADOBE_RGB_MARKER * is_rgb, tile[2:]])
