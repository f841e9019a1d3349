import numpy as np
import pytest

import tfpath
from benchmarks.density_accuracy import FRAMES, errors
from tfpath.tasks.density import density_class


@pytest.mark.parametrize(
    ("percent", "expected"), [(0, 1), (10, 1), (10.1, 2), (25, 2), (50, 3), (75, 4), (75.1, 5)]
)
def test_classes(percent, expected):
    assert density_class(percent) == expected


def test_density_is_the_dense_share_of_the_tissue(shared_slide):
    assert tfpath.density(shared_slide)["density_percent"].item() == pytest.approx(50, abs=3)


def test_sections_composed_of_real_tissue_are_within_three_points(real_data, tmp_path):
    assert np.abs(list(errors("tune", tmp_path, FRAMES[:2]).values())).mean() <= 3
