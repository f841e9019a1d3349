"""Outlines and points drawn in QuPath (GeoJSON) or Aperio ImageScope (XML)."""

import json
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
UNREADABLE = (
    *(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError),
    *(ElementTree.ParseError, shapely.errors.ShapelyError),
)


class Outline(NamedTuple):
    """An area or one point, in level-0 pixels. `name` is its class, if it has one."""

    shape: shapely.Geometry
    name: str | None


def read_outlines(path: Path, bounds_offset_px: tuple[int, int] = (0, 0)) -> list[Outline]:
    """QuPath counts from the corner of the scanned area, which is at `bounds_offset_px`."""
    try:
        if path.suffix.lower() == ".xml":
            drawn = list(_aperio(ElementTree.parse(path).getroot()))
        else:
            drawn = list(_qupath(json.loads(path.read_bytes()), bounds_offset_px))
        if not np.isfinite(shapely.get_coordinates([shape for shape, _ in drawn])).all():
            raise ValueError("a coordinate is not a number")
    except UNREADABLE as error:
        raise SlideError(
            f"{path}: cannot be read as QuPath GeoJSON or Aperio XML ({error}). Export it again."
        ) from None
    outlines = []
    for shape, name in drawn:
        if shape.geom_type in ("Point", "MultiPoint"):
            outlines += [Outline(point, name) for point in shapely.get_parts(shape)]
        # Freehand outlines often cross themselves.
        elif (area := shapely.make_valid(shape, method="structure", keep_collapsed=False)).area:
            outlines.append(Outline(area, name))
    return outlines


def _qupath(content: Any, offset_px: tuple[int, int]) -> Iterator[Outline]:
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        # A cell's own geometry is its membrane.
        if geometry := feature.get("nucleusGeometry") or feature["geometry"]:
            named = (feature.get("properties") or {}).get("classification")
            if isinstance(named, dict):
                named = named.get("name") or ": ".join(named.get("names", []))
            shape = shapely.affinity.translate(shapely.geometry.shape(geometry), *offset_px)
            yield Outline(shape, str(named or "").strip() or None)


def _aperio(root: ElementTree.Element) -> Iterator[Outline]:
    if root.tag != "Annotations":
        raise ValueError(f"its root element is <{root.tag}>, not <Annotations>")
    for layer in root.iter("Annotation"):
        regions = [r for r in layer.iter("Region") if r.get("Type") not in APERIO_MEASURES]
        holes = shapely.union_all(
            [shapely.make_valid(_region(r)) for r in regions if r.get("NegativeROA") == "1"]
        )
        for region in regions:
            if region.get("NegativeROA") != "1":
                shape = _region(region)
                if not holes.is_empty:
                    shape = shapely.make_valid(shape).difference(holes)
                name = region.get("Text", "").strip() or layer.get("Name", "").strip()
                yield Outline(shape, name or None)


def _region(region: ElementTree.Element) -> shapely.Geometry:
    vertices = [[float(vertex.attrib[axis]) for axis in "XY"] for vertex in region.iter("Vertex")]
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
