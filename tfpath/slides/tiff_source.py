"""TIFF files, read one stored tile at a time. JPEG tiles decode directly at reduced scale."""

import contextlib
import math
import re
import threading
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from tfpath.errors import SlideError
from tfpath.slides.jpeg import decode_half, decode_jpeg, whole_stream
from tfpath.slides.source import (
    Level,
    Patch,
    Source,
    check_size,
    not_brightfield,
    to_rgb8,
    used_bits,
)
from tfpath.slides.tiff_metadata import is_aperio, tiff_resolution

SIDE_SERIES = re.compile(r"label|macro|thumbnail|overview", re.IGNORECASE)
DEPTH_SAMPLE_CHUNKS = 16
MAX_TILE_PX = 8192
# Decoders reserve what the header claims. Even blank glass in JPEG stays far below this.
MAX_PX_PER_BYTE = 1000
CONVERTING_CODECS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG2000, COMPRESSION.JPEGXL)
# Every codec's error is a RuntimeError, and a tag of the wrong type gives the others.
UNDECODABLE = (RuntimeError, ValueError, IndexError, TypeError)


class TiffSource(Source):
    reader = "tifffile"

    def __init__(self, path: Path) -> None:
        self._tiff = tifffile.TiffFile(path)
        self._file_lock = threading.Lock()
        try:
            self._describe(path)
        except BaseException:
            self.close()
            raise

    def _describe(self, path: Path) -> None:
        # Label and macro images are series too, and beside a small biopsy they are the larger.
        (index, series), *others = sorted(
            enumerate(self._tiff.series),
            key=lambda of: _rank(of[1]),
        )
        self._pages = [level.keyframe for level in series.levels]
        base = self._pages[0]
        _check_layout(path, series, self._tiff.filehandle.size)
        self.resolution = tiff_resolution(self._tiff, base, index)
        self.icc_profile = base.iccprofile
        self.vendor = (
            "ome-tiff" if series.kind == "ome" else "aperio" if is_aperio(base) else "generic-tiff"
        )
        self.levels = [
            Level(page.imagewidth, page.imagelength, _downsample(page, base), *_chunk_px(page))
            for page in self._pages
        ]
        scenes = sum(not SIDE_SERIES.search(of.name) for _, of in others if series.kind == "ome")
        if (count := scenes + series.size // base.size) > 1:
            self.notes = (f"The file holds {count} images or planes, and only one was read.",)
        self._bits = 8 if series.dtype == np.uint8 else self._sampled_bits()

    @property
    def needs_openslide(self) -> bool:
        """Say whether this file has what only OpenSlide reads rightly."""
        if self.vendor == "aperio":
            # Its other JPEG 2000 is YCbCr. And where an encoder left a tile empty, the levels
            # above it are wrong, and must be drawn again from the one below.
            return self._tiff.series[0].kind != "svs" or not all(
                page.is_tiled
                and (_is_plain_jpeg(page) or _is_rgb_jpeg2000(page))
                and all(page.databytecounts)
                for page in self._pages
            )
        # tifffile leaves YCbCr as it is, unless the codec converts it.
        page = self._pages[0]
        return page.photometric == PHOTOMETRIC.YCBCR and page.compression not in CONVERTING_CODECS

    def read_chunk(self, level: int, column: int, row: int, reduction: int) -> Patch:
        page = self._pages[level]
        width_px, height_px = _chunk_px(page)
        reduced_px = math.ceil(width_px / reduction), math.ceil(height_px / reduction)
        planes = self._read_planes(page, row * math.ceil(page.imagewidth / width_px) + column)
        if not all(planes.values()):  # Scanners store nothing for areas they skipped.
            return Patch.blank(*reduced_px)
        try:
            if _is_plain_jpeg(page):
                # Aperio stores RGB samples with no marker that says so.
                is_rgb = page.photometric == PHOTOMETRIC.RGB
                stream = whole_stream(b"".join(planes.values()), page.jpegtables, is_rgb=is_rgb)
                return Patch(decode_jpeg(stream, reduction, (width_px, height_px)))
            if reduction > 1 and _is_rgb_jpeg2000(page):
                # A stream with a single resolution cannot be halved, and is decoded whole below.
                with contextlib.suppress(*UNDECODABLE):
                    return Patch(decode_half(b"".join(planes.values()))).reduced(reduction // 2)
            alpha = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
            samples = _decode_any(page, planes)[..., : 4 if alpha else 3]
            pixels = to_rgb8(samples, self._bits, premultiplied=alpha == EXTRASAMPLE.ASSOCALPHA)
            return Patch(pixels).reduced(reduction)
        except UNDECODABLE:
            return Patch.blank(*reduced_px, damaged=True)

    def close(self) -> None:
        self._tiff.close()

    def _read_planes(self, page: tifffile.TiffPage, chunk: int) -> dict[int, bytes]:
        """Return a chunk's segments by index: one, or one for each colour."""
        planes = {}
        with self._file_lock:
            for index in range(chunk, math.prod(page.chunked), _chunk_count(page)):
                self._tiff.filehandle.seek(offset := page.dataoffsets[index])
                planes[index] = self._tiff.filehandle.read(offset and page.databytecounts[index])
        return planes

    def _sampled_bits(self) -> int:
        page, found = self._pages[-1], []
        for chunk in np.unique(
            np.linspace(0, _chunk_count(page) - 1, DEPTH_SAMPLE_CHUNKS, dtype=int)
        ):
            with contextlib.suppress(*UNDECODABLE):
                found.append(used_bits(_decode_any(page, self._read_planes(page, chunk))))
        # If all that was sampled is black padding, the file's own word must do.
        return most if (most := max(found, default=8)) > 8 else page.bitspersample


def _rank(series: tifffile.TiffPageSeries) -> tuple[bool, bool, int]:
    return (
        bool(SIDE_SERIES.search(series.name)),
        not series.keyframe.is_tiled,
        -series.keyframe.size,
    )


def _chunk_count(page: tifffile.TiffPage) -> int:
    width_px, height_px = _chunk_px(page)
    return math.ceil(page.imagewidth / width_px) * math.ceil(page.imagelength / height_px)


def _chunk_px(page: tifffile.TiffPage) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, min(page.rowsperstrip, page.imagelength)


def _is_rgb_jpeg2000(page: tifffile.TiffPage) -> bool:
    return page.compression == COMPRESSION.APERIO_JP2000_RGB and _is_plain(page)


def _is_plain_jpeg(page: tifffile.TiffPage) -> bool:
    return page.compression == COMPRESSION.JPEG and _is_plain(page)


def _is_plain(page: tifffile.TiffPage) -> bool:
    return page.planarconfig == PLANARCONFIG.CONTIG and (
        page.samplesperpixel,
        page.bitspersample,
    ) == (3, 8)


def _decode_any(page: tifffile.TiffPage, planes: dict[int, bytes]) -> NDArray:
    decoded = [
        np.asarray(page.decode(data, index, jpegtables=page.jpegtables)[0])[0]
        for index, data in planes.items()
    ]
    return np.concatenate(decoded, axis=-1)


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
    for page in (level.keyframe for level in series.levels):
        check_size(path, page.imagewidth, page.imagelength, tiled=page.is_tiled)
        if page.is_tiled and max(_chunk_px(page)) > MAX_TILE_PX:
            raise SlideError(f"{path}: claims tiles over the limit of {MAX_TILE_PX:,} px a side.")
        colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        if not colour or page.samplesperpixel not in (3, 4):
            raise not_brightfield(path, "a greyscale, indexed or multi-channel image")
        if page.dtype not in (np.uint8, np.uint16) or page.bitspersample < 8:
            raise not_brightfield(path, f"an image of {page.bitspersample}-bit {page.dtype} values")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise SlideError(
                f"{path}: uses compression {page.compression}. Save it with JPEG or LZW."
            )
        spans = np.array([page.dataoffsets, page.databytecounts])
        if spans.dtype.kind != "i" or spans.min() < 0:
            raise SlideError(f"{path}: has a damaged table of its tiles. Copy it again.")
        ends = spans.sum(0, dtype=np.uint64)
        if len(ends) < math.prod(page.chunked) or ends.max() > file_bytes:
            raise SlideError(f"{path}: is truncated at {file_bytes:,} bytes. Copy it again.")
        if math.prod(_chunk_px(page)) > max(MAX_TILE_PX**2, file_bytes * MAX_PX_PER_BYTE):
            raise SlideError(
                f"{path}: claims more pixels than its {file_bytes:,} bytes can hold. Copy it again."
            )
