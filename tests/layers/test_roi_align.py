import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpath.layers import RoIAlign

STRIDES = (4, 8, 16, 32)


def position_maps(side_px=1024):
    """Each cell holds its own centre, its map's stride, and its image's place in the batch."""
    maps = []
    for stride in STRIDES:
        image, row, column = np.mgrid[:2, : side_px // stride, : side_px // stride]
        values = (row + 0.5) * stride, (column + 0.5) * stride, row * 0 + stride, image
        maps.append(np.stack(values, axis=-1).astype(np.float32))
    return maps


MAPS = position_maps()


@given(
    st.floats(16, 300), st.floats(16, 300), st.floats(2, 600), st.floats(2, 600), st.integers(0, 1)
)
def test_it_samples_cell_centres_from_the_level_of_the_boxs_size(top, left, height, width, image):
    box = np.array([[top, left, top + height, left + width]], np.float32)
    pooled = np.asarray(RoIAlign(5, STRIDES)(MAPS, box, np.array([image], np.int32)))[0]
    steps = (np.arange(5) + 0.5) / 5
    np.testing.assert_allclose(pooled[:, 0, 0], top + steps * height, atol=1e-3)
    np.testing.assert_allclose(pooled[0, :, 1], left + steps * width, atol=1e-3)
    level = np.clip(4 + np.round(np.log2(np.sqrt(height * width) / 224)), 2, 5)
    assert pooled[0, 0, 2:] == pytest.approx([2**level, image], abs=1e-4)


def test_beyond_the_image_it_repeats_the_edge():
    box = np.array([[-40, 1030, -20, 1050]], np.float32)
    pooled = np.asarray(RoIAlign(2, STRIDES)(MAPS, box, np.zeros(1, np.int32)))
    np.testing.assert_allclose(pooled.reshape(4, 4), [[2, 1022, 4, 0]] * 4)
