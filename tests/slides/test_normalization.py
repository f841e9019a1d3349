import cv2
import numpy as np
import pytest

import tfpath
from tests.helpers import difference, draw_nuclei
from tfpath.slides.stain import scale_stains

METHODS = ["macenko", "reinhard"]


@pytest.mark.parametrize("method", METHODS)
def test_paler_and_darker_stain_come_out_alike(real_data, method):
    path = real_data / "monuseg" / "images" / "TCGA-A7-A13E-01Z-00-DX1.jpg"
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    pale, dark = scale_stains(image, 0.7, 0.7), scale_stains(image, 1.3, 1.1)
    for target in (tfpath.StainTarget.of(method), own := tfpath.StainTarget.of(method, image)):
        assert difference(target.apply(pale), target.apply(dark)) < difference(pale, dark) / 3
    assert difference(own.apply(image), image) < 6


@pytest.mark.parametrize("method", METHODS)
def test_blank_and_flat_tiles_pass_unchanged(method):
    glass = np.random.default_rng(0).integers(235, 256, (64, 64, 3), np.uint8)
    glass[:3, :3] = draw_nuclei(64)[0][:3, :3]
    for tile in (glass, np.zeros_like(glass), np.full_like(glass, (150, 80, 160))):
        assert tfpath.StainTarget.of(method).apply(tile) is tile
    with pytest.raises(tfpath.UsageError, match="blank"):
        tfpath.StainTarget.of(method, glass)


def test_tf_data_normalises_as_inference_does(shared_slide):
    plain, normal = (
        next(iter(tfpath.data.tiles(shared_slide, stain=of))) for of in (None, "macenko")
    )
    expected = list(map(tfpath.StainTarget.of("macenko").apply, plain["image"].numpy()))
    np.testing.assert_array_equal(normal["image"], expected)
    assert difference(normal["image"].numpy(), plain["image"].numpy()) > 1
