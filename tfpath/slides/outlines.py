"""Outlines and points drawn in QuPath (GeoJSON) or Aperio ImageScope (XML)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import shapely
import shapely.affinity
import shapely.geometry

from tfpath.errors import SlideError

OUTLINE_SUFFIXES = (".geojson", ".json", ".xml")
APERIO_ELLIPSE, APERIO_MEASURES = "2", ("3", "4")
DETECTION = re.compile("detection|cell|tile", re.IGNORECASE)
GEOMETRY_KEYS = ("type", "coordinates")
MAX_FILE_BYTES, MAX_NESTING, MAX_COORDINATE_PX = 1 << 30, 32, 1e9
UNREADABLE = (
    *(OSError, ValueError, TypeError, AttributeError, RecursionError),
    *(LookupError, OverflowError),
    *(ElementTree.ParseError, shapely.errors.ShapelyError),
)


class Outline(NamedTuple):
    """An area or one point, in level-0 pixels. `name` is its class, if it has one."""

    shape: shapely.Geometry
    name: str | None


def read_outlines(
    path: Path, bounds_offset_px: tuple[int, int] = (0, 0), *, regions: bool = False
) -> list[Outline]:
    """QuPath counts from the corner of the scanned area, which is at `bounds_offset_px`.

    With `regions`, detections are passed over, and Aperio's negative regions are of class Ignore.
    """
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise SlideError(
                f"{path}: has {size:,} bytes, and the limit for outlines is {MAX_FILE_BYTES:,}. "
                "Export only the objects that are needed."
            )
        with np.errstate(all="ignore"):
            if path.suffix.lower() == ".xml":
                drawn = _aperio(ElementTree.parse(path).getroot(), regions)
            else:
                drawn = _qupath(json.loads(path.read_bytes()), bounds_offset_px, regions)
            return [Outline(part, name) for shape, name in drawn for part in _marks(shape)]
    except UNREADABLE as error:
        raise SlideError(
            f"{path}: cannot be read as QuPath GeoJSON or Aperio XML ({error}). Export it again."
        ) from None


def _marks(shape: shapely.Geometry) -> list[shapely.Geometry]:
    """Return a shape's points, or its area. Lines mark nothing."""
    if shape.geom_type in ("Point", "MultiPoint"):
        return [point for point in shapely.get_parts(shape) if not point.is_empty]
    return [area] if (area := _valid(shape)).area else []


def _valid(shape: shapely.Geometry) -> shapely.Geometry:
    """Freehand outlines often cross themselves."""
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def _in_range(shape: shapely.Geometry) -> shapely.Geometry:
    if not (np.abs(shapely.get_coordinates(shape)) < MAX_COORDINATE_PX).all():
        raise ValueError("a coordinate is not a position on any slide")
    return shapely.force_2d(shape)


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"its objects are nested deeper than the limit of {MAX_NESTING}")


def _qupath(
    content: Any, offset_px: tuple[int, int], regions: bool, depth: int = 0
) -> Iterator[Outline]:
    _check_depth(depth)
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        properties = feature.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        named = properties.get("classification") or (regions and properties.get("name"))
        if isinstance(named, dict):
            named = named.get("name") or ": ".join(named.get("names", []))
        # A cell's own geometry is its membrane. QuPath also exports bare geometries.
        geometry = feature.get("nucleusGeometry") or feature.get("geometry", feature)
        if geometry and kind != "root" and not (regions and DETECTION.search(str(kind))):
            for shape in _shapes(geometry, depth):
                moved = shapely.affinity.translate(shape, *offset_px) if any(offset_px) else shape
                yield Outline(moved, str(named or "").strip() or None)
        if children := properties.get("childObjects"):
            yield from _qupath(children, offset_px, regions, depth + 1)


def _shapes(geometry: Any, depth: int) -> Iterator[shapely.Geometry]:
    _check_depth(depth)
    if "geometries" in geometry:
        for part in geometry["geometries"]:
            yield from _shapes(part, depth + 1)
    else:
        yield _in_range(shapely.geometry.shape({key: geometry[key] for key in GEOMETRY_KEYS}))


def _aperio(root: ElementTree.Element, regions: bool) -> Iterator[Outline]:
    if root.tag != "Annotations":
        raise ValueError(f"its root element is <{root.tag}>, not <Annotations>")
    for layer in root.iterfind("Annotation"):
        drawn = [r for r in layer.iterfind("*/Region") if r.get("Type") not in APERIO_MEASURES]
        negative = [_valid(_region(r)) for r in drawn if r.get("NegativeROA") == "1"]
        holes = shapely.STRtree(negative)
        for region in (r for r in drawn if r.get("NegativeROA") != "1"):
            shape = _region(region)
            if len(near := holes.query(shape)):
                shape = _valid(shape) - shapely.union_all(holes.geometries[near])
            name = region.get("Text", "").strip() or layer.get("Name", "").strip()
            yield Outline(shape, name or None)
        yield from (Outline(hole, "Ignore") for hole in negative if regions)


def _region(region: ElementTree.Element) -> shapely.Geometry:
    vertices = [[float(vertex.attrib[axis]) for axis in "XY"] for vertex in region.iter("Vertex")]
    _in_range(shapely.multipoints(np.reshape(vertices, (-1, 2))))
    if region.get("Type") == APERIO_ELLIPSE and len(vertices) == 2:
        circle = shapely.Point(np.mean(vertices, axis=0)).buffer(0.5)
        return shapely.affinity.scale(circle, *np.ptp(vertices, axis=0))
    if len(vertices) == 1:
        return shapely.Point(vertices[0])
    return shapely.Polygon(vertices if len(vertices) > 2 else None)


def fill(shape: shapely.Geometry, size_px: tuple[int, int]) -> tuple[tuple[slice, slice], Any]:
    """Return the part of a (width, height) image that an area touches, and its mask there.

    A pixel is inside if its centre is. OpenCV's fill adds the rim, a tenth of a small nucleus.
    """
    bounds = np.reshape(shape.bounds, (2, 2))
    left, top = np.clip(np.floor(bounds[0]), 0, size_px).astype(int)
    right, bottom = np.clip(np.ceil(bounds[1]), 0, size_px).astype(int)
    ys, xs = np.ogrid[top:bottom, left:right]
    shapely.prepare(shape)
    return np.s_[top:bottom, left:right], shapely.intersects_xy(shape, xs + 0.5, ys + 0.5)
