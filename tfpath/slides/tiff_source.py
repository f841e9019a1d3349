"""TIFF files, read one stored tile at a time. JPEG tiles decode directly at reduced scale."""

import math
import threading
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from tfpath.errors import SlideError
from tfpath.slides.source import Level, Patch, check_size, not_brightfield, to_rgb8
from tfpath.slides.tiff_metadata import tiff_resolution

END_OF_JPEG = b"\xff\xd9"


class TiffSource:
    reader = "tifffile"
    bounds_offset_px = (0, 0)

    def __init__(self, path: Path) -> None:
        self._tiff = tifffile.TiffFile(path)
        self._file_lock = threading.Lock()
        try:
            # Label and macro images are series too; the section is the largest.
            index, series = max(enumerate(self._tiff.series), key=lambda item: item[1].size)
            self._pages = [level.keyframe for level in series.levels]
            _check_layout(path, series, self._tiff.filehandle.size)
            self.resolution = tiff_resolution(self._tiff, self._pages[0], index)
        except BaseException:
            self.close()
            raise
        self.vendor = {"svs": "aperio", "ome": "ome-tiff"}.get(series.kind, "generic-tiff")
        self.levels = [
            Level(
                page.imagewidth,
                page.imagelength,
                _downsample(page, self._pages[0]),
                *_chunk_px(page),
            )
            for page in self._pages
        ]

    @property
    def has_jpeg_tiles(self) -> bool:
        return all(page.is_tiled and _is_plain_jpeg(page) for page in self._pages)

    def read_chunk(self, level: int, column: int, row: int, reduction: int) -> Patch:
        page = self._pages[level]
        width_px, height_px = _chunk_px(page)
        across, down = (
            math.ceil(page.imagewidth / width_px),
            math.ceil(page.imagelength / height_px),
        )
        indices = range(row * across + column, len(page.dataoffsets), across * down)
        planes = {index: self._read_bytes(page, index) for index in indices}
        reduced_px = math.ceil(width_px / reduction), math.ceil(height_px / reduction)
        if planes and not all(planes.values()):  # Scanners store nothing for areas they skipped.
            return Patch.blank(*reduced_px)
        try:
            if _is_plain_jpeg(page):
                return Patch(_decode_jpeg(page, planes[indices[0]], reduction))
            return Patch(_decode_any(page, planes)).reduced(reduction)
        except RuntimeError, ValueError, IndexError:  # Every codec's error is a RuntimeError.
            return Patch.blank(*reduced_px, damaged=True)

    def close(self) -> None:
        self._tiff.close()

    def _read_bytes(self, page: tifffile.TiffPage, index: int) -> bytes:
        with self._file_lock:
            self._tiff.filehandle.seek(page.dataoffsets[index])
            return self._tiff.filehandle.read(page.databytecounts[index])


def _chunk_px(page: tifffile.TiffPage) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, min(page.rowsperstrip, page.imagelength)


def _is_plain_jpeg(page: tifffile.TiffPage) -> bool:
    return (
        page.compression == COMPRESSION.JPEG
        and page.planarconfig == PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
    )


def _decode_jpeg(page: tifffile.TiffPage, data: bytes, reduction: int) -> NDArray:
    # libjpeg fills the rest of a cut-off tile with grey, and only warns.
    if END_OF_JPEG not in data[-64:] and not data.rstrip(b"\0").endswith(END_OF_JPEG):
        raise ValueError("the JPEG stream is cut short")
    # Aperio stores RGB samples with no marker that says so, and libjpeg would take them for
    # YCbCr. A JFIF stream is YCbCr by definition, though Bio-Formats tags it as RGB.
    is_rgb = page.photometric == PHOTOMETRIC.RGB and data[6:10] != b"JFIF"
    return imagecodecs.jpeg8_decode(
        data,
        tables=page.jpegtables,
        colorspace="RGB" if is_rgb else None,
        outcolorspace="RGB",
        scale=reduction,
    )


def _decode_any(page: tifffile.TiffPage, planes: dict[int, bytes]) -> NDArray:
    decoded = [
        np.asarray(page.decode(data, index, jpegtables=page.jpegtables)[0])[0]
        for index, data in planes.items()
    ]
    return to_rgb8(np.concatenate(decoded, axis=-1), page.bitspersample)


def _downsample(page: tifffile.TiffPage, base: tifffile.TiffPage) -> float:
    """Recover a level's true scale from sides that were rounded, or padded to whole tiles."""
    sides = (base.imagewidth, page.imagewidth), (base.imagelength, page.imagelength)
    ratio = max(full / side for full, side in sides)
    if all(abs(full / round(ratio) - side) <= 1 for full, side in sides):
        return round(ratio)
    power_of_two = 2 ** math.ceil(math.log2(ratio))
    if page.is_tiled and all(
        math.ceil(full / power_of_two / tile) * tile == side
        for (full, side), tile in zip(sides, _chunk_px(page), strict=True)
    ):
        return power_of_two
    return ratio


def _check_layout(path: Path, series: tifffile.TiffPageSeries, file_bytes: int) -> None:
    page = series.keyframe
    check_size(path, page.imagewidth, page.imagelength, tiled=page.is_tiled)
    check_size(path, *_chunk_px(page), tiled=False)
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    if not colour or page.samplesperpixel not in (3, 4):
        raise not_brightfield(path, "a greyscale, indexed or multi-channel image")
    if series.dtype not in (np.uint8, np.uint16):
        raise not_brightfield(path, f"an image of {series.dtype} values")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise SlideError(f"{path}: uses compression {page.compression}. Save it with JPEG or LZW.")
    for level in series.levels:
        ends = np.add(level.keyframe.dataoffsets, level.keyframe.databytecounts)
        if not len(ends) or ends.max() > file_bytes:
            raise SlideError(f"{path}: is truncated at {file_bytes:,} bytes. Copy it again.")
