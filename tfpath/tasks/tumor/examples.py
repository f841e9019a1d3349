"""Reading labelled tiles as a tumour model sees them."""

import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from tfpath.cohort.labels import SlideLabel
from tfpath.errors import SlideError, UsageError
from tfpath.files import cache_key, fingerprint
from tfpath.parallel import map_in_order
from tfpath.progress import listing, progress_bar, say
from tfpath.slides.array_source import ArraySource
from tfpath.slides.normalization import StainTarget
from tfpath.slides.outlines import read_outlines
from tfpath.slides.slide import Slide, open_slide
from tfpath.slides.source import Rgb, to_rgb8
from tfpath.slides.tiles import TileReader, Tiling, plan_tiles
from tfpath.slides.tissue import map_tissue
from tfpath.tasks.tumor.sources import Source
from tfpath.tasks.tumor.task import CLASSES, MIN_TISSUE_SHARE

# A tile that is between these shares of tumour teaches neither class.
MAX_OTHER_SHARE, MIN_TUMOR_SHARE = 0.05, 0.5
SIZE_TOLERANCE = 0.97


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
    mpp: float | None
    is_tumor: Callable[[str | None], bool]
    limit: int | None = None

    def read(self, sources: list[Source], rows: dict[str, SlideLabel], workers: int) -> Tiles:
        def one(source: Source) -> tuple[list[Rgb], list[int]] | SlideError:
            try:
                if source.outlines:
                    images, labels = self._from_slide(source)
                else:
                    images, labels = (
                        [self._tile(source)],
                        [CLASSES.index(str(rows[source.name].label))],
                    )
            except SlideError as error:
                return error
            return list(map(self.stain.apply, images)) if self.stain else images, labels

        labels: list[int] = []
        owners, errors, side_px = [], [], self.tiling.tile_size
        with (
            tempfile.TemporaryFile() as file,
            progress_bar("Reading", len(sources), "files") as advance,
        ):
            for source, result in zip(sources, map_in_order(one, sources, workers), strict=True):
                advance(1)
                if isinstance(result, SlideError):
                    errors.append(str(result))
                    continue
                file.writelines(image.tobytes() for image in result[0])
                labels += result[1]
                owners += [source.name] * len(result[1])
            if not labels:
                raise UsageError(f"No tile could be read. {listing(errors, 1)}")
            file.flush()
            images = np.memmap(file, np.uint8, "r", shape=(len(labels), side_px, side_px, 3))
        if errors:
            say(f"Left out: {listing(errors, 3)}")
        files = {path for of in sources for path in (of.outlines and (of.path, of.outlines)) or ()}
        key = cache_key(
            rows, labels, sorted(map(fingerprint, files)), self.tiling, self.stain, self.mpp
        )
        kept = {name: rows[name] for name in owners}
        notes = {"failed_slides": len(errors)}
        return Tiles(
            np.asarray(images), np.array(labels), owners, kept, self.tiling, self.stain, key, notes
        )

    def _tile(self, source: Source) -> Rgb:
        """Resample a tile to the model's resolution, and take its middle."""
        slide, (side_px, mpp, _) = tile_as_slide(source, self.mpp), dict(self.tiling).values()
        span_px = side_px * slide.downsample_to(mpp)[0]
        if min(slide.width_px, slide.height_px) < SIZE_TOLERANCE * span_px:
            raise SlideError(
                f"{source}: at {slide.mpp:g} µm/px, it is too small for {self.tiling}. Check --mpp."
            )
        x_px, y_px = (
            max(round((side - span_px) / 2), 0) for side in (slide.width_px, slide.height_px)
        )
        return slide.read_region(x_px, y_px, size_px=side_px, mpp=mpp)

    def _from_slide(self, source: Source) -> tuple[list[Rgb], list[int]]:
        """Tissue outside every outline of tumour is not tumour."""
        with open_slide(source.path, mpp=self.mpp) as slide:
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


def tile_as_slide(source: Source, mpp: float | None) -> Slide:
    try:
        content = np.frombuffer(source.content(), np.uint8)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise SlideError(f"{source}: cannot be unzipped ({error}).") from None
    pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
    if pixels is None or pixels.ndim != 3:
        raise SlideError(f"{source}: is damaged, or is not a colour picture.")
    swap = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
    image = to_rgb8(cv2.cvtColor(pixels, swap), 8 * pixels.itemsize)
    return Slide(source.path, ArraySource(image, None), mpp)
