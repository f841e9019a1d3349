import dataclasses

import cv2
import keras
import numpy as np
import pytest

from tests.helpers import draw_nuclei
from tfpath import models
from tfpath.convert.nuclei import same_nuclei
from tfpath.slides.array_source import ArraySource
from tfpath.slides.slide import Slide
from tfpath.slides.source import resize
from tfpath.slides.tiles import Tiling
from tfpath.stats.segmentation import score_instances
from tfpath.tasks.nuclei import Detector
from tfpath.workflows.bundles import find_bundle

STARTER = find_bundle("starter")
SIDE_PX = 1472


@pytest.fixture(scope="module")
def keras_starter():
    model = keras.saving.load_model(STARTER.checked("model.keras"))
    assert isinstance(model, models.MaskRCNN)
    return model


@pytest.fixture(params=["drawn", "real"])
def image(request):
    if request.param == "drawn":
        return draw_nuclei(SIDE_PX)[0]
    paths = sorted((request.getfixturevalue("real_data") / "consep/test/images").iterdir())[:9]
    images = [resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), 500, 500) for path in paths]
    return np.vstack([np.hstack(images[row::3]) for row in range(3)])[:SIDE_PX, :SIDE_PX]


def test_windows_give_the_whole_images_nuclei(image, keras_starter, tmp_path):
    slide, windowed = Slide(tmp_path, ArraySource(image, None), 0.5), Detector.of(STARTER)
    whole = dataclasses.replace(
        windowed, network=lambda images: keras_starter(images), tiling=Tiling.of(SIDE_PX, 0.5)
    )
    assert (len(whole.plan(slide).grid), len(windowed.plan(slide).grid)) == (1, 16)
    found = [detector.everywhere(slide) for detector in (whole, windowed)]
    labels = [nuclei.label_image(SIDE_PX, SIDE_PX) for nuclei in found]
    assert score_instances(*labels, found[1].scores)["f1_0.5"] >= 0.97


def test_tflite_agrees_with_keras(image, keras_starter, monkeypatch):
    monkeypatch.setattr("tfpath.convert.nuclei.TIED_SHARE", 0.02)  # The starter hardly ever ties.
    window = np.ascontiguousarray(image[None, :512, :512])
    lite, expected = STARTER.model()(images=window), keras_starter(window)
    assert len(lite["scores"]) > 100
    assert same_nuclei(lite, expected)
    assert len(lite["scores"]) == pytest.approx(len(expected["scores"]), abs=2)
    assert not same_nuclei({key: np.repeat(x, 2, axis=0) for key, x in lite.items()}, expected)


def test_images_in_a_batch_do_not_suppress_each_other(keras_starter):
    window = draw_nuclei(128)[0]
    alone, together = keras_starter(window[None]), keras_starter(np.stack([window, window]))
    assert np.bincount(together["image_indices"]).tolist() == [len(alone["scores"])] * 2


@pytest.mark.parametrize(
    ("moved", "shift_px", "mask_change", "agrees"),
    [(4, 0.3, 0.4, True), (4, 2, 0, False), (64, 0.1, 0, False), (64, 0, 0.02, False)],
)
def test_an_export_may_differ_only_by_a_few_tied_proposals(moved, shift_px, mask_change, agrees):
    boxes, masks = np.arange(64.0)[:, None] * 20 + [0, 0, 14, 14], np.zeros((64, 14, 14))
    other = {"boxes": boxes.copy(), "masks": masks.copy()}
    other["boxes"][:moved] += shift_px
    other["masks"][:moved] += mask_change
    assert same_nuclei({"boxes": boxes, "masks": masks}, other) == agrees
