"""What a file format must provide for `Slide` to read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from tfpath.errors import SlideError
from tfpath.slides.resolution import Resolution

type Rgb = NDArray[np.uint8]
type Mask = NDArray[np.bool_]

WHITE = 255
MAX_PIXELS = 10**12
MAX_UNTILED_PIXELS = 2**30
# The scales at which libjpeg decodes directly.
REDUCTIONS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Level:
    """One pyramid level. A chunk is the piece that is decoded at a time."""

    width_px: int
    height_px: int
    downsample: float
    chunk_width_px: int
    chunk_height_px: int

    def can_reduce(self, reduction: int) -> bool:
        """Say whether chunks shrunk by `reduction` still join without a gap."""
        sides = (self.chunk_width_px, self.width_px), (self.chunk_height_px, self.height_px)
        return all(chunk % reduction == 0 or chunk >= whole for chunk, whole in sides)


class Patch(NamedTuple):
    """Pixels, white where they could not be decoded. `damaged` is None if all were."""

    pixels: Rgb
    damaged: Mask | None = None

    @classmethod
    def blank(cls, width_px: int, height_px: int, *, damaged: bool = False) -> Patch:
        pixels = np.full((height_px, width_px, 3), WHITE, np.uint8)
        return cls(pixels, np.ones((height_px, width_px), bool) if damaged else None)

    def reduced(self, reduction: int) -> Patch:
        """Average squares of `reduction` pixels, as reduced-scale JPEG decoding does."""
        if reduction == 1:
            return self
        pixels = self.pixels
        below, right = (-side % reduction for side in pixels.shape[:2])
        if below or right:
            pixels = np.pad(pixels, ((0, below), (0, right), (0, 0)), mode="edge")
        return Patch(
            resize(pixels, pixels.shape[1] // reduction, pixels.shape[0] // reduction),
            None if self.damaged is None else self.damaged[::reduction, ::reduction],
        )


class Source(Protocol):
    """An open file. `read_chunk` may be called from several threads at once."""

    vendor: str
    reader: str
    resolution: Resolution | None
    levels: Sequence[Level]
    # Where the scanned area starts, if the file pads it.
    bounds_offset_px: tuple[int, int] = (0, 0)
    icc_profile: bytes | None = None
    # What the file holds and is not read.
    notes: tuple[str, ...] = ()

    def read_chunk(self, level: int, column: int, row: int, reduction: int) -> Patch: ...

    def close(self) -> None: ...


def resize(pixels: NDArray, width_px: int, height_px: int) -> NDArray:
    if pixels.shape[:2] == (height_px, width_px):
        return pixels
    # Near 1:1, area averaging blurs every other band of pixels; cubic keeps them all sharp.
    shrinks = pixels.shape[1] > 1.25 * width_px or pixels.shape[0] > 1.25 * height_px
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width_px, height_px), interpolation=method)


def used_bits(pixels: NDArray) -> int:
    """Cameras store 10, 12 or 14 bits in 16. In brightfield, something is always near white."""
    return (
        8 if pixels.itemsize == 1 else max(-(-int(pixels[..., :3].max()).bit_length() // 2) * 2, 8)
    )


def to_rgb8(pixels: NDArray, bits: int | None = None, *, premultiplied: bool = False) -> Rgb:
    """Scale deep RGB to 8 bits, and lay transparent areas on white, as they are glass."""
    if pixels.itemsize > 1:
        pixels = np.minimum(pixels >> ((bits or used_bits(pixels)) - 8), WHITE).astype(np.uint8)
    if pixels.shape[2] == 3:
        return pixels
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    if (opacity := cv2.extractChannel(pixels, 3)).min() == WHITE:
        return np.asarray(colours, np.uint8)
    alpha = cv2.merge([opacity] * 3)
    if premultiplied:
        return np.asarray(cv2.add(colours, np.invert(alpha)), np.uint8)
    return np.invert(cv2.multiply(np.invert(colours), alpha, scale=1 / WHITE))


def check_size(path: Path, width_px: int, height_px: int, *, tiled: bool) -> None:
    limit, kind = (MAX_PIXELS, "a slide") if tiled else (MAX_UNTILED_PIXELS, "an untiled image")
    if not 0 < width_px * height_px <= limit:
        raise SlideError(
            f"{path}: claims {width_px:,} × {height_px:,} px, but {kind} must have between 1 and "
            f"{limit:,} pixels. If the size is real, save it in parts or as a tiled TIFF."
        )


def not_brightfield(path: Path, found: str) -> SlideError:
    return SlideError(
        f"{path}: is {found}, not brightfield RGB. Give a colour scan of an H&E section."
    )
