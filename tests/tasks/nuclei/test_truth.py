import json

import numpy as np
import pytest
import shapely
from PIL import Image

import tfpath

BOXES = [(10, 10, 20, 22), (20, 10, 30, 22), (300, 300, 310, 310)]
LABELS = np.zeros((400, 400), np.uint16)
for label, (left, top, right, bottom) in enumerate(BOXES, start=1):
    LABELS[top:bottom, left:right] = label


def save(path, values):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(values).save(path)


def save_outlines(path, shapes, names):
    features = [
        {"geometry": shape.__geo_interface__, "properties": {"classification": {"name": name}}}
        for shape, name in zip(shapes, names, strict=True)
    ]
    path.write_text(json.dumps(features))


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "a.1.png", np.full((400, 400, 3), 200, np.uint8))
    return tmp_path


def read(folder, **options):
    (truth,) = tfpath.read_nuclei(folder, mpp=0.5, **options)
    return truth


def test_a_label_image_with_a_class_mask(folder):
    save(folder / "masks" / "a.1.png", LABELS * 1000)
    classes = np.array([0, 2, 1, 0], np.uint8)[LABELS]
    classes[10, 10] = 1
    save(folder / "a.1_classes.png", classes)
    assert np.array_equal(read(folder).instances, LABELS)
    assert read(folder).classes == ["2", "1", None]
    assert read(folder, classes="lymphocyte, tumour cell").classes[0] == "tumour cell"


def test_a_coloured_label_image_with_class_points(folder):
    colours = np.array([(0, 0, 0), (9, 0, 0), (0, 9, 0), (0, 0, 9)], np.uint8)
    save(folder / "a.1_mask.png", colours[LABELS])
    (folder / "a.1.csv").write_text("X;Y;Class\n25,5;15;tumour\n100;100;stray\n")
    assert np.array_equal(read(folder).instances, LABELS)
    assert read(folder).classes == [None, "tumour", None]


def test_letter_case_makes_no_new_class_and_a_point_must_be_in_the_image(folder):
    save(folder / "a.1_mask.png", LABELS)
    (folder / "a.1.csv").write_text("x,y,class\n15,15,Tumour\n25,15,tumour\n")
    assert read(folder).classes == ["Tumour", "Tumour", None]
    (folder / "a.1.csv").write_text("x,y,class\n15,1500,tumour\n")
    with pytest.raises(tfpath.UsageError, match="not a position in the image"):
        read(folder)


def test_outlines_give_the_label_image(folder):
    save_outlines(folder / "a.1.geojson", [shapely.box(*box) for box in BOXES], "xyx")
    assert np.array_equal(read(folder).instances, LABELS)
    assert read(folder).classes == ["x", "y", "x"]


def test_a_large_outline_limits_the_annotated_region(folder):
    shapes = [shapely.box(*box) for box in [*BOXES, (5, 4, 205, 154)]]
    save_outlines(folder / "a.1.geojson", shapes, "xyxr")
    assert np.array_equal(read(folder).instances, LABELS[4:154, 5:205])
    assert read(folder).image.shape == (150, 200, 3)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("a.1_mask.png", LABELS[:200], "own size"),
        ("a.1_mask.jpg", LABELS.astype(np.uint8), "save it as PNG"),
        ("a.1_mask.png", np.tile(LABELS[:40, :40] > 0, (10, 10)), "the same value"),
        ("b_mask.png", LABELS, "no image with annotated nuclei"),
    ],
)
def test_a_label_image_that_would_mislead_is_refused(folder, name, values, message):
    save(folder / name, values)
    with pytest.raises(tfpath.UsageError, match=message):
        read(folder)


def test_no_resolution_is_assumed(folder):
    save(folder / "a.1_mask.png", LABELS)
    with pytest.raises(tfpath.UsageError, match="--mpp"):
        tfpath.read_nuclei(folder)
