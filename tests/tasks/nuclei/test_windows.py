from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfpath.slides.array_source import ArraySource
from tfpath.slides.slide import Slide
from tfpath.slides.tiles import Tiling
from tfpath.tasks.nuclei.windows import Seams, plan_windows

TILING = Tiling.of(128, 0.5)


def blank(width_px, height_px, mpp):
    pixels = np.broadcast_to(np.uint8(0), (height_px, width_px, 3))
    return Slide(Path("a.png"), ArraySource(pixels, None), mpp)


@given(st.integers(30, 900), st.integers(30, 900), st.sampled_from([0.2427, 0.25, 0.504, 0.69]))
def test_each_nucleus_is_kept_once_though_windows_disagree_on_its_place(width_px, height_px, mpp):
    windows, rng = (
        plan_windows(blank(width_px, height_px, mpp), TILING, 16, None),
        np.random.default_rng(0),
    )
    step_px = 8 * windows.scale[0]
    centres = np.mgrid[3 : width_px - 3 : step_px, 3 : height_px - 3 : step_px].reshape(2, -1).T
    seams, times_kept = Seams(windows), np.zeros(len(centres), int)
    for corner in windows.grid.coords:
        in_view = np.flatnonzero(
            ((centres > corner) & (centres < corner + windows.sides_px)).all(1)
        )
        seen = centres[in_view] + rng.uniform(-1, 1, (len(in_view), 2)) * windows.scale
        times_kept[in_view[seams.own(corner, seen)]] += 1
    assert (times_kept == 1).all()


def test_only_windows_with_tissue_in_their_core_are_read():
    tissue = np.zeros((100, 100), bool)
    tissue[99, 0] = True
    windows = plan_windows(blank(992, 992, 0.5), TILING, 16, tissue)
    assert windows.grid.coords.tolist() == [[0, 864]]
