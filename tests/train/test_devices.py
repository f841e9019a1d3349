"""Logical devices must be made before TensorFlow starts, so these run in a process of their own."""

import subprocess
import sys

import pytest

import tfpath
from tests.helpers import draw_nuclei, run_example
from tfpath.report.pictures import save_picture

TWO_DEVICES = """
import sys
import numpy as np, tensorflow as tf, tfpath
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tfpath.train import devices
assert devices.strategy().num_replicas_in_sync == 2
devices.precision = lambda: "mixed_bfloat16"
data, output = sys.argv[1:]
"""


def on_two_devices(code, data, output):
    return subprocess.call([sys.executable, "-c", TWO_DEVICES + code, data, output])


@pytest.mark.usefixtures("published_weights")
def test_a_classifier_trains_on_two_devices_in_mixed_precision(tmp_path):
    for index in range(21):
        image, _ = draw_nuclei(32, spacing_px=(10, 40)[index % 2], seed=index)
        save_picture(tmp_path / "tiles" / ("tumor", "normal")[index % 2] / f"{index}.png", image)
    code = """
options = dict(mpp=1, patient="slide", stain="none", balance=False, passes=3, batch_size=5)
bundle = tfpath.train_tumor(data, output=output, epochs=3, **options)
from tfpath.bundle.saved_model import Replicas
from tfpath.tasks.tumor import tumor_probabilities
replicas, tiles = Replicas(bundle, "from_pixels"), np.full((3, 32, 32, 3), 150, np.uint8)
tiles[:, :9] = 40
for _ in range(2):
    expected = tumor_probabilities(bundle.model(), tiles, bundle.manifest)
    np.testing.assert_allclose(replicas(tiles)["probabilities"][:, 1], expected, atol=1e-4)
"""
    assert on_two_devices(code, tmp_path / "tiles", tmp_path / "model") == 0
    bundle = tfpath.load(tmp_path / "model")
    assert bundle.manifest.metrics["test"]["auc"] == 1
    tiles = [tmp_path / "tiles" / name for name in ("tumor/0.png", "normal/1.png")]
    tumor, normal = map(float, run_example("classify_tumor.py", bundle.path, *tiles).split())
    assert tumor > normal


def test_mask_rcnn_trains_on_two_devices_in_mixed_precision(annotated, tmp_path):
    code = """
from tfpath.train.nuclei import bundle

def stop_at_export(model, windows, folder):
    assert {weight.dtype for weight in model.weights} == {model.compute_dtype} == {"float32"}
    sys.exit(int(len(model(windows[0][None])["scores"]) < 30))

bundle.export_nuclei = stop_at_export
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # For two steps.
options = dict(epochs=1, steps_per_epoch=2, crop_px=64, batch_size=3, learning_rate=1e-5)
tfpath.train_nuclei(data, mpp=0.5, init="starter", output=output, **options)
"""
    assert on_two_devices(code, annotated, tmp_path / "model") == 0
