"""Reading labelled tiles as a tumour model sees them."""

import io
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
import xxhash
from numpy.typing import NDArray

from tfpath.cohort.labels import SlideLabel
from tfpath.errors import SlideError, UsageError
from tfpath.files import cache_key
from tfpath.progress import listing, say
from tfpath.slides.array_source import ArraySource
from tfpath.slides.image_source import decode_picture, read_header
from tfpath.slides.jpeg import decode_jpeg
from tfpath.slides.normalization import StainTarget
from tfpath.slides.outlines import read_outlines
from tfpath.slides.slide import Reading, Slide
from tfpath.slides.source import Rgb
from tfpath.slides.tiles import TileReader, Tiling, plan_tiles
from tfpath.slides.tissue import map_tissue
from tfpath.tasks.tumor.sources import Source
from tfpath.tasks.tumor.task import CLASSES, MIN_TISSUE_SHARE
from tfpath.workers import Compute, read_each

# A tile that is between these shares of tumour teaches neither class.
MAX_OTHER_SHARE, MIN_TUMOR_SHARE = 0.05, 0.5
SIZE_TOLERANCE = 0.97
MAX_TILE_PX = 8192


@dataclass(frozen=True)
class Tiles:
    """`images` lie in a temporary file. `owners` are their sources' names, as in `rows`."""

    images: Rgb
    labels: NDArray
    owners: list[str]
    rows: dict[str, SlideLabel]
    tiling: Tiling
    stain: StainTarget | None
    key: str
    notes: dict[str, Any] = field(default_factory=dict)

    def where(self, split: str) -> NDArray:
        return np.flatnonzero([self.rows[name].split == split for name in self.owners])

    def patients(self, chosen: NDArray) -> NDArray:
        return np.array([self.rows[self.owners[index]].patient for index in chosen])

    def summary(self, split: str) -> dict[str, Any]:
        chosen = self.where(split)
        counts = np.bincount(self.labels[chosen], minlength=len(CLASSES)).tolist()
        return {
            "tiles": len(chosen),
            "patients": len(set(self.patients(chosen))),
            "tiles_per_class": dict(zip(CLASSES, counts, strict=True)),
        }


@dataclass(frozen=True)
class ExampleReader:
    """`is_tumor` judges an outline's class. A slide gives at most `limit` tiles of each kind."""

    tiling: Tiling
    stain: StainTarget | None
    is_tumor: Callable[[str | None], bool]
    limit: int | None = None

    def read(
        self,
        sources: list[Source],
        rows: dict[str, SlideLabel],
        readings: dict[str, Reading],
        compute: Compute,
    ) -> Tiles:
        files = {of.name: (of, readings[of.name], rows[of.name].label) for of in sources}
        errors, found, side_px = [], {}, self.tiling.tile_size
        with tempfile.TemporaryFile() as arriving, tempfile.TemporaryFile() as file:
            for name, result in read_each(self._examples, files, compute, "Reading"):
                if isinstance(result, SlideError):
                    errors.append(str(result))
                else:
                    found[name] = arriving.tell(), result[1]
                    arriving.writelines(image.tobytes() for image in result[0])
            # Sources finish in any order, and training must not depend on it.
            found = {name: found[name] for name in files if name in found}
            labels = [label for _, own in found.values() for label in own]
            owners = [name for name, (_, own) in found.items() for _ in own]
            if not labels:
                raise UsageError(f"No tile could be read. {listing(errors, 1)}")
            digest = xxhash.xxh3_64()
            for offset, own in found.values():
                arriving.seek(offset)
                file.write(pixels := arriving.read(len(own) * side_px * side_px * 3))
                digest.update(pixels)
            file.flush()
            images = np.memmap(file, np.uint8, "r", shape=(len(labels), side_px, side_px, 3))
        if errors:
            say(f"Left out: {listing(errors, 3)}")
        key = cache_key(rows, labels, digest.hexdigest(), self.tiling, self.stain)
        kept = {name: rows[name] for name in owners}
        notes = {"failed_slides": len(errors)}
        return Tiles(
            np.asarray(images), np.array(labels), owners, kept, self.tiling, self.stain, key, notes
        )

    def _examples(
        self, source: Source, reading: Reading, label: str | None
    ) -> tuple[list[Rgb], list[int]]:
        if source.outlines:
            images, labels = self._from_slide(source, reading)
        else:
            images, labels = [self._tile(source, reading)], [CLASSES.index(str(label))]
        return list(map(self.stain.apply, images)) if self.stain else images, labels

    def _tile(self, source: Source, reading: Reading) -> Rgb:
        """Resample a tile to the model's resolution, and take its middle."""
        slide = tile_as_slide(source, reading)
        side_px, mpp = self.tiling.tile_size, self.tiling.tile_mpp
        span_px = side_px * slide.downsample_to(mpp)[0]
        if min(slide.width_px, slide.height_px) < SIZE_TOLERANCE * span_px:
            raise SlideError(
                f"{source}: at {slide.mpp:g} µm/px, it is too small for {self.tiling}. Check --mpp."
            )
        x_px, y_px = (
            max(round((side - span_px) / 2), 0) for side in (slide.width_px, slide.height_px)
        )
        return slide.read_region(x_px, y_px, size_px=side_px, mpp=mpp)

    def _from_slide(self, source: Source, reading: Reading) -> tuple[list[Rgb], list[int]]:
        """Tissue outside every outline of tumour is not tumour."""
        with reading.open(source.path) as slide:
            grid = plan_tiles(slide, map_tissue(slide, workers=1), self.tiling, MIN_TISSUE_SHARE)
            drawn = read_outlines(source.outlines or source.path, slide.source.bounds_offset_px)
            tumor = shapely.union_all([of.shape for of in drawn if self.is_tumor(of.name)])
            others = [of.shape for of in drawn if not self.is_tumor(of.name)]
            tumor -= shapely.union_all([shape for shape in others if not shape.covers(tumor)])
            shapely.prepare(tumor)
            steps = (np.argwhere(np.ones((8, 8))) + 0.5) / 8 * (grid.width_px, grid.height_px)
            probes = grid.coords[:, None] + steps
            shares = shapely.intersects_xy(tumor, probes[..., 0], probes[..., 1]).mean(axis=1)
            rng = np.random.default_rng(0)
            reader, images, labels = TileReader(slide, grid), [], []
            for label, wanted in enumerate((shares <= MAX_OTHER_SHARE, shares >= MIN_TUMOR_SHARE)):
                chosen = np.sort(rng.permutation(np.flatnonzero(wanted))[: self.limit])
                images += list(read := reader.read(grid.coords[chosen]).images)
                labels += [label] * len(read)
        return images, labels


def tile_as_slide(source: Source, reading: Reading) -> Slide:
    try:
        content = source.content()
        with read_header(io.BytesIO(content), ("JPEG", "PNG", "TIFF")) as header:
            if max(header.size) > MAX_TILE_PX:
                raise ValueError(f"it is over the limit of {MAX_TILE_PX:,} px a side")
            is_jpeg, size_px, profile = (
                header.format == "JPEG",
                header.size,
                header.info.get("icc_profile"),
            )
        pixels = decode_jpeg(content, 1, size_px) if is_jpeg else decode_picture(content)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError, ValueError) as error:
        raise SlideError(f"{source}: cannot be read as a tile ({error}).") from None
    array = ArraySource(pixels, None)
    array.icc_profile = profile
    return Slide(source.path, array, reading.mpp, icc=reading.icc)
