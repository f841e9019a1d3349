import numpy as np
import pytest

import tfpath


@pytest.mark.parametrize("tile_mpp", [0.5, 1])
def test_boxes_labels_classes_and_pixels_line_up_at_any_resolution(annotated, tile_mpp):
    truths = tfpath.read_nuclei(annotated, mpp=0.5, classes="pale,dark")[:4]
    options = {"crop_px": 64, "scales": (1, 1), "stain_jitter": 0, "max_blur_px": 0}
    crops = tfpath.data.nuclei(truths, classes=["dark", "pale"], tile_mpp=tile_mpp, **options)
    images, truth = next(crops.as_numpy_iterator())
    sides, reds = [], {0: [], 1: []}
    for image, boxes, classes, labels in zip(images, *map(truth.get, sorted(truth)), strict=True):
        assert not boxes[labels.max() :].any()
        for index in range(labels.max()):
            at = np.argwhere(labels == index + 1)
            assert np.array_equal(2 * boxes[index], [*at.min(axis=0), *at.max(axis=0) + 1])
            sides.append(boxes[index, 2] - boxes[index, 0])
            reds[classes[index]].append(np.median(image[*(at // 2).T, 0]))
    assert np.median(sides) * tile_mpp == pytest.approx(7, abs=1)
    assert np.median(reds[0]) < 60 < np.median(reds[1]) < 120


def test_a_seed_repeats_the_crops(annotated):
    truths = tfpath.read_nuclei(annotated, mpp=0.5)
    first, again, other = (next(iter(tfpath.data.nuclei(truths, seed=s)))[0] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
