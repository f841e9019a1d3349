import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tfpath import SlideError
from tfpath.slides.outlines import fill, read_outlines

SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]]}


def test_qupath_cells_points_and_the_bounds_offset(tmp_path):
    membrane = shapely.box(-5, -5, 9, 9).__geo_interface__
    points = {"type": "MultiPoint", "coordinates": [[1, 1], [2, 2]]}
    features = [
        {"geometry": membrane, "nucleusGeometry": SQUARE, "properties": {}},
        {"geometry": points, "properties": {"classification": {"names": ["Tumor", "Positive"]}}},
    ]
    (tmp_path / "a.geojson").write_text(json.dumps({"features": features}), encoding="utf-8-sig")
    nucleus, first, _ = read_outlines(tmp_path / "a.geojson", (100, 200))
    assert (nucleus.shape.bounds, nucleus.name) == ((100, 200, 104, 204), None)
    assert (first.shape.x, first.name) == (101, "Tumor: Positive")


def test_aperio_polygons_ellipses_and_rulers(tmp_path):
    def region(attributes, *points):
        vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
        return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"

    regions = [
        region('Type="0" Text="lymphocyte"', (0, 0), (4, 4), (4, 0), (0, 4)),
        region('Type="2"', (10, 10), (30, 20)),
        region('Type="4"', (0, 0), (50, 50), (0, 50)),
    ]
    layer = f'<Annotation Name="tumour"><Regions>{"".join(regions)}</Regions></Annotation>'
    (tmp_path / "a.xml").write_text(f"<Annotations>{layer}</Annotations>")
    crossed, ellipse = read_outlines(tmp_path / "a.xml")
    assert (crossed.shape.area, crossed.name) == (8, "lymphocyte")
    assert (ellipse.shape.area, ellipse.name) == (pytest.approx(np.pi * 50, rel=0.01), "tumour")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xml", "<ASAP/>"), ("a.xml", "<Ann"), ("a.json", "[1]"), ("a.json", "[" * 10**6)],
    ids=["other XML", "cut", "other JSON", "nested"],
)
def test_another_file_is_refused_by_name(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(SlideError, match=name):
        read_outlines(tmp_path / name)


@given(st.floats(20, 40), st.floats(20, 40), st.floats(8, 19))
def test_filling_keeps_the_area(x, y, radius):
    disc = shapely.Point(x, y).buffer(radius)
    assert fill(disc, (60, 60))[1].sum() == pytest.approx(disc.area, rel=0.05)


def test_qupaths_children_collections_and_bare_geometries(tmp_path):
    cell = {"geometry": SQUARE, "properties": {"object_type": "cell"}}
    parent = {"geometry": SQUARE, "properties": {"name": "Ignore", "childObjects": [cell]}}
    collection = {"type": "GeometryCollection", "geometries": [SQUARE, SQUARE]}
    (path := tmp_path / "a.geojson").write_text(json.dumps([parent, collection, SQUARE]))
    assert [of.name for of in read_outlines(path)] == [None] * 5
    assert [of.name for of in read_outlines(path, regions=True)] == ["Ignore", None, None, None]


@pytest.mark.parametrize(
    ("opening", "closing", "depth"),
    [
        ('{"geometries":[', "]}", 40),
        ('{"properties":{"childObjects":[', "]}}", 40),
        ("[", "]", 10**6),
    ],
)
def test_deep_nesting_is_refused(tmp_path, opening, closing, depth):
    opening = opening.replace('{"prop', '{"geometry":null,"prop')
    (path := tmp_path / "a.geojson").write_text(
        opening * depth + json.dumps(SQUARE) + closing * depth
    )
    with pytest.raises(SlideError, match="limit of 32" if depth == 40 else "cannot be read"):
        read_outlines(path)
