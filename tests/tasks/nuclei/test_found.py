import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tfpath.tasks.nuclei.found import Nuclei

AXIS = (np.arange(20) + 0.5) / 20 - 0.5
DISC = np.clip(0.5 + 10 * (0.4 - np.hypot(*np.meshgrid(AXIS, AXIS))), 0, 1)


def nuclei(corners, sides, masks, scores=None):
    scores = np.ones(len(masks)) if scores is None else np.array(scores)
    columns = (np.array(column, float) for column in (corners, sides, masks))
    return Nuclei.measured(*columns, scores, np.zeros(len(masks), int))


@given(st.floats(0, 20), st.floats(0, 20), st.floats(20, 60), st.floats(20, 60))
def test_measures_outline_and_label_image_agree(x, y, width, height):
    found = nuclei([(x, y)], [(width, height)], [DISC])
    area, centre = np.pi * 0.16 * width * height, (x + width / 2, y + height / 2)
    ring, pixels = shapely.Polygon(found.outlines_px()[0]), np.argwhere(found.label_image(90, 90))
    assert [found.areas_px[0], ring.area, len(pixels)] == pytest.approx([area] * 3, rel=0.06)
    for middle in (found.centres_px[0], ring.centroid.coords[0], pixels.mean(axis=0)[::-1] + 0.5):
        assert tuple(middle) == pytest.approx(centre, abs=0.3)


@given(st.integers(0, 10_000), st.floats(0.01, 1), st.floats(1, 40))
def test_any_mask_gives_a_valid_closed_outline(seed, cover, side):
    masks = np.random.default_rng(seed).random((10, 20, 20)) < cover
    for ring in nuclei([(1e5, 1e5)] * 10, [(side, 10)] * 10, masks).outlines_px().round(2):
        assert tuple(ring[0]) == tuple(ring[-1])
        assert shapely.Polygon(ring).is_valid


def test_overlaps_go_to_the_higher_score_and_an_empty_mask_is_dropped():
    found = nuclei([(0, 0), (8, 0), (0, 0)], [(20, 20)] * 3, [DISC, DISC, 0 * DISC], [0.9, 0.6, 1])
    assert len(found) == 2
    assert found.label_image(30, 20)[10, [5, 14, 23]].tolist() == [1, 1, 2]
