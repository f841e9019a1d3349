import h5py
import numpy as np
import pytest
import tensorflow as tf

from tfpath import UsageError
from tfpath.train.nuclei.settings import NucleiSettings
from tfpath.train.nuclei.start import starting_model

NORM = ("gamma", "beta", "moving_mean", "moving_variance")


def coco_layout():
    """Yield each layer of mask_rcnn_coco.h5: its name, its kernel's shape and its batch norm."""
    yield "conv1", (7, 7, 3, 64), "bn_conv1"
    width = 64
    for stage, blocks in {2: "abc", 3: "abcd", 4: "abcdefghijklmnopqrstuvw", 5: "abc"}.items():
        inner = 2 ** (stage + 4)
        for block in blocks:
            shapes = {"2a": (1, 1, width, inner), "2b": (3, 3, inner, inner)}
            shapes["2c"] = 1, 1, inner, 4 * inner
            shapes |= {"1": (1, 1, width, 4 * inner)} if block == "a" else {}
            for branch, shape in shapes.items():
                yield f"res{stage}{block}_branch{branch}", shape, f"bn{stage}{block}_branch{branch}"
            width = 4 * inner
        yield f"fpn_c{stage}p{stage}", (1, 1, width, 256), None
        yield f"fpn_p{stage}", (3, 3, 256, 256), None
        yield f"mrcnn_mask_conv{stage - 1}", (3, 3, 256, 256), f"mrcnn_mask_bn{stage - 1}"
    yield "rpn_conv_shared", (3, 3, 256, 512), None
    yield "rpn_class_raw", (1, 1, 512, 6), None
    yield "rpn_bbox_pred", (1, 1, 512, 12), None
    yield "mrcnn_class_conv1", (7, 7, 256, 1024), "mrcnn_class_bn1"
    yield "mrcnn_class_conv2", (1, 1, 1024, 1024), "mrcnn_class_bn2"
    yield "mrcnn_class_logits", (1024, 81), None
    yield "mrcnn_bbox_fc", (1024, 324), None
    yield "mrcnn_mask_deconv", (2, 2, 256, 256), None
    yield "mrcnn_mask", (1, 1, 256, 81), None


def test_a_file_in_the_coco_layout_gives_the_same_arithmetic(tmp_path):
    rng, stored = np.random.default_rng(0), {}
    with h5py.File(tmp_path / "coco.h5", "w") as file:
        for name, shape, norm in coco_layout():
            shapes = {(name, "kernel"): shape, (name, "bias"): shape[-1]}
            for (layer, weight), size in (
                shapes | {(norm, w): shape[-1] for w in NORM if norm}
            ).items():
                stored[layer, weight] = values = rng.random(size, np.float32) / 10
                file[f"{'rpn_model' if layer.startswith('rpn') else layer}/{layer}/{weight}:0"] = (
                    values
                )
    model = starting_model(
        "maskrcnn-resnet101", NucleiSettings(), [*"abc"], tmp_path / "coco.h5", 0.5
    )
    layers = {layer.name: layer for layer in model.parts()}
    assert layers.keys() == {layer for layer, _ in stored}
    assert np.array_equal(layers["bn4w_branch2c"].moving_variance, stored["bn4w_branch2c", NORM[3]])

    def theirs(name, x):
        return tf.nn.conv2d(x, stored[name, "kernel"], 1, "VALID") + stored[name, "bias"]

    x = rng.standard_normal((1, 7, 7, 512), np.float32)
    expected = tf.nn.softmax(tf.reshape(theirs("rpn_class_raw", x), (-1, 2)))[:, 1]
    np.testing.assert_allclose(
        np.ravel(tf.sigmoid(layers["rpn_class_raw"](x))), expected, atol=1e-5
    )
    x = x[..., :256]
    expected = theirs("mrcnn_class_conv1", x)[0, 0]
    np.testing.assert_allclose(layers["mrcnn_class_conv1"](x.reshape(1, -1)), expected, atol=1e-3)
    kernel, bias = (stored["mrcnn_mask_deconv", weight] for weight in ("kernel", "bias"))
    expected = tf.nn.relu(tf.nn.conv2d_transpose(x, kernel, (1, 14, 14, 256), 2) + bias)
    np.testing.assert_allclose(
        tf.nn.depth_to_space(layers["mrcnn_mask_deconv"](x), 2), expected, atol=1e-4
    )

    with pytest.raises(UsageError, match="--arch maskrcnn-resnet101"):
        starting_model("maskrcnn-edge", NucleiSettings(), ["a"], tmp_path / "coco.h5", 0.5)
