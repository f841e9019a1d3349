import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfpath
from tests.helpers import assert_builtin
from tfpath import models
from tfpath.bundle.lite import LiteModel
from tfpath.convert.nuclei import export_nuclei
from tfpath.models.maskrcnn import PRESETS, boxes, keras_cv_parts

BOXES = st.tuples(*[st.floats(-50, 150)] * 2, *[st.floats(5, 60)] * 2).map(
    lambda box: tf.constant([[*box[:2], box[0] + box[2], box[1] + box[3]]])
)
NARROW = {"pyramid_channels": 16, "rpn_channels": 16, "box_units": 32, "mask_channels": 16}


@given(BOXES, BOXES)
def test_a_code_decodes_to_its_box_and_a_clipped_box_has_area(box, reference):
    np.testing.assert_allclose(
        boxes.decode(boxes.encode(box, reference), reference), box, atol=1e-3
    )
    top, left, bottom, right = boxes.clip(box, (64, 96))[0]
    assert 0 <= top < bottom <= 64
    assert 0 <= left < right <= 96


def test_padding_matches_nothing_and_a_tiny_nucleus_still_gets_an_anchor():
    anchors = keras_cv_parts.anchors(PRESETS["maskrcnn-edge"], (32, 32))
    truth = tf.constant([[[13, 13, 15, 15], [0, 0, 0, 0]], [[0, 0, 0, 0]] * 2], tf.float32)
    columns, verdicts = keras_cv_parts.match(
        tf.constant(anchors), truth, (0.3, 0.7), every_truth=True
    )
    ((image, anchor),) = np.argwhere(verdicts > 0)
    assert (image, columns[image, anchor]) == (0, 0)
    assert anchors[anchor].tolist() == [10.5, 10.5, 17.5, 17.5]


@pytest.mark.parametrize(("arch", "size"), [("resnet50", 23_561_152), ("resnet101", 42_658_176)])
def test_backbones_have_their_published_size(arch, size):
    assert models.build(f"maskrcnn-{arch}", pretrained=False).backbone.count_params() == size


def test_a_paper_style_model_fits_reloads_and_exports(annotated, published_weights, tmp_path):
    keras.utils.set_random_seed(0)
    truths = tfpath.read_nuclei(annotated, mpp=0.5)
    options = {"window_px": 64, "margin_px": 16, "min_objectness": 0.01, "min_score": 0.01}
    model = models.build("maskrcnn-resnet50", num_classes=2, **NARROW, **options)
    model.backbone.trainable = False
    crops = tfpath.data.nuclei(truths, classes=["1", "2"], crop_px=64, batch_size=2)
    model.compile(keras.optimizers.Adam(1e-3))
    history = model.fit(crops, steps_per_epoch=15, epochs=3, shuffle=False, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]

    window = np.ascontiguousarray(truths[0].image[:64, :64])
    export_nuclei(model, [window], tmp_path)  # Checks TFLite against Keras.
    expected = model(window[None])
    assert expected["masks"].shape[1:] == (28, 28)
    for other in (
        keras.saving.load_model(tmp_path / "model.keras", compile=False)(window[None]),
        LiteModel(tmp_path / "model.tflite")(window[None]),
        (saved := tf.saved_model.load(tmp_path / "saved_model")).serve(window[None]),
    ):
        np.testing.assert_allclose(other["scores"], expected["scores"], atol=1e-4)
    assert {"serving_default", "from_pixels", "from_encoded"} <= {*saved.signatures}
    assert_builtin(tmp_path / "model.tflite")
