"""Images in which people marked every nucleus."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
import shapely.affinity
from numpy.typing import NDArray
from PIL import Image

from tfpath.cohort.centroids import CLASS_COLUMNS, POSITION_COLUMNS
from tfpath.cohort.tables import read_table
from tfpath.errors import SlideError
from tfpath.slides.array_source import ArraySource
from tfpath.slides.outlines import Outline, fill, read_outlines
from tfpath.slides.resolution import Resolution, number
from tfpath.slides.slide import Reading, Slide
from tfpath.slides.source import WHITE, Rgb
from tfpath.tasks.nuclei.annotation_files import Annotated

MAX_REGION_PIXELS = 2**26
MAX_NUCLEI = 2**16 - 1
# No nucleus is this large, so such an outline encloses a region that was annotated.
MIN_REGION_UM2 = 50 * 50
POINT_COLUMNS = POSITION_COLUMNS | {"class": CLASS_COLUMNS}


@dataclass(frozen=True, eq=False)
class Truth:
    """One image, or one region of a slide. `classes[i]` is that of label `i + 1`, if known."""

    path: Path
    name: str
    image: Rgb
    resolution: Resolution
    instances: NDArray[np.uint16]
    classes: list[str | None]

    def slide(self) -> Slide:
        return Slide(self.path, ArraySource(self.image, self.resolution))


def read_truth(item: Annotated, reading: Reading, mask_classes: Sequence[str]) -> list[Truth]:
    """`mask_classes` names the values 1, 2, ... of class masks, which otherwise name themselves."""
    with reading.open(item.image) as slide:
        if slide.resolution is None:
            raise SlideError(f"{item.image}: records no pixel size. Pass it with --mpp.")
        drawn = [
            outline
            for role in ("outlines", "points")
            if (path := item.companions.get(role))
            for outline in _read_drawn(path, slide)
        ]
        limit_px = MIN_REGION_UM2 / (slide.resolution.x_mpp * slide.resolution.y_mpp)
        frame = shapely.box(0, 0, slide.width_px, slide.height_px)
        areas = [outline.shape & frame for outline in drawn if outline.shape.area >= limit_px]
        regions = [part for part in shapely.get_parts(shapely.union_all(areas)) if part.area]
        marks = [outline for outline in drawn if outline.shape.area < limit_px]
        truths = [
            _read_region(item, slide, slide.resolution, region, marks, mask_classes)
            for region in regions or [frame]
        ]
    if marks and not any(truth.classes for truth in truths):
        raise SlideError(
            f"{item.image}: none of its {len(marks):,} marks outlines a nucleus in the image. "
            "Points only give classes to outlines or to a label image."
        )
    return truths


def _read_region(
    item: Annotated,
    slide: Slide,
    resolution: Resolution,
    region: shapely.Geometry,
    marks: list[Outline],
    mask_classes: Sequence[str],
) -> Truth:
    left, top, right, bottom = map(round, region.bounds)
    size_px = right - left, bottom - top
    if size_px[0] * size_px[1] > MAX_REGION_PIXELS:
        raise SlideError(
            f"{item.image}: an annotated area may have {MAX_REGION_PIXELS:,} pixels, not "
            f"{size_px[0]:,} × {size_px[1]:,}. Draw a rectangle around each region in which "
            "every nucleus is outlined."
        )
    image, damaged = slide.plane(1).read(left, top, *size_px)
    if damaged is not None:
        raise SlideError(f"{item.image}: is corrupt near ({left}, {top}). Copy it again.")
    crop = np.s_[top:bottom, left:right]
    local = [
        Outline(shapely.affinity.translate(shape, -left, -top), name)
        for shape, name in marks
        if region.intersects(shape)
    ]
    labels, names = np.zeros(image.shape[:2], np.int64), dict[int, str | None]()
    if path := item.companions.get("instances"):
        labels = _read_instances(path, slide)[crop]
    else:
        areas = sorted((mark for mark in local if mark.shape.area), key=lambda m: -m.shape.area)
        for label, (shape, name) in enumerate(areas, start=1):  # Small ones stay on top.
            part, inside = fill(shape, size_px)
            labels[part][inside], names[label] = label, name
    if region.area < region.envelope.area:
        outside = ~fill(shapely.affinity.translate(region, -left, -top), size_px)[1]
        image[outside], labels[outside] = WHITE, 0
    if path := item.companions.get("classes"):
        names |= _majorities(path, labels, _read_labels(path, slide)[crop], mask_classes)
    for shape, name in local:
        if name and not shape.area and shape.x < size_px[0] and shape.y < size_px[1]:
            names[labels[int(shape.y), int(shape.x)]] = name

    present = np.unique(labels[labels > 0])
    if len(present) > MAX_NUCLEI:
        raise SlideError(f"{item.image}: has over {MAX_NUCLEI:,} nuclei in one area. Cut it up.")
    instances = np.searchsorted(present, labels, side="right").astype(np.uint16)
    return Truth(item.image, item.name, image, resolution, instances, list(map(names.get, present)))


def _read_drawn(path: Path, slide: Slide) -> list[Outline]:
    if path.suffix.lower() != ".csv":
        return read_outlines(path, slide.source.bounds_offset_px)
    table = read_table(path, POINT_COLUMNS["x"])
    columns = [table.find(names, name) for name, names in POINT_COLUMNS.items()]
    if None in columns:
        raise SlideError(f"{path}: needs the columns x, y and class.")
    points, sides_px = [], (slide.width_px, slide.height_px)
    for x, y, name in zip(*(table.values(str(column)) for column in columns), strict=True):
        at = [number(x), number(y)]
        if any(of is None or not -1 <= of <= side for of, side in zip(at, sides_px, strict=True)):
            raise SlideError(f"{path}: ({x}, {y}) is not a position in the image, in pixels.")
        points.append(Outline(shapely.Point(at), name or None))
    return points


def _read_labels(path: Path, slide: Slide) -> NDArray[np.int64]:
    try:
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise ValueError("JPEG changes the values; save it as PNG")
        values = (
            np.load(path, "r") if path.suffix.lower() == ".npy" else np.asarray(Image.open(path))
        )
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise SlideError(f"{path}: cannot be read as a label image ({error}).") from None
    if values.shape[:2] != (slide.height_px, slide.width_px):
        raise SlideError(
            f"{path}: has shape {values.shape}, but {slide.path.name} is {slide.height_px} px "
            f"high and {slide.width_px} px wide. Export it at the image's own size."
        )
    labels = values.astype(np.int64)
    if labels.ndim == 3:  # Grey saved as RGB keeps its value, and any other colour is a label.
        colours = labels[..., :3]
        packed = colours @ 256 ** np.arange(1, colours.shape[2] + 1)
        labels = np.where(np.ptp(colours, axis=2) == 0, colours[..., 0], packed)
    return labels


def _read_instances(path: Path, slide: Slide) -> NDArray[np.int64]:
    labels = _read_labels(path, slide)
    inside = labels > 0
    pieces = cv2.connectedComponents(inside.view(np.uint8))[0] - 1
    if pieces > 2 * len(np.unique(labels[inside])) + 2:
        raise SlideError(
            f"{path}: gives many nuclei the same value, so those that touch cannot be told apart. "
            "Give each nucleus a value of its own, or export outlines."
        )
    return labels


def _majorities(
    path: Path, labels: NDArray, values: NDArray, mask_classes: Sequence[str]
) -> dict[int, str]:
    """Give each nucleus the class that covers most of it."""
    both = (labels > 0) & (values > 0)
    base = values.max() + 1
    pairs, counts = np.unique(labels[both] * base + values[both], return_counts=True)
    winners = dict(zip(*np.divmod(pairs[np.argsort(counts, kind="stable")], base), strict=True))
    if mask_classes and base > len(mask_classes) + 1:
        raise SlideError(
            f"{path}: holds the value {base - 1}, but --classes names only {len(mask_classes)}."
        )
    return {
        label: mask_classes[value - 1] if mask_classes else str(value)
        for label, value in winners.items()
    }
