import shutil
import zipfile

import cv2
import keras
import numpy as np
import pytest

import tfpath
from tests.helpers import assert_builtin
from tfpath.bundle.saved_model import load_saved_model
from tfpath.models.loading import load_keras
from tfpath.workflows.options import Setup
from tfpath.workflows.tumor import find_examples

pytestmark = pytest.mark.usefixtures("unoptimised_graphs")


@pytest.fixture
def zipped(tmp_path):
    """Parts as zip files, in which every class numbers its tiles from 0."""
    rng = np.random.default_rng(0)
    (folder := tmp_path / "tumor-tiles").mkdir()
    for part in ("train", "valid", "test"):
        with zipfile.ZipFile(folder / f"{part}.zip", "w") as archive:
            archive.writestr("__MACOSX/Tumour/._0.png", b"")
            for name in ("Tumour", "non-tumour"):
                for index in range(2):
                    tile = rng.integers(0, 256, (40, 40, 3), np.uint8)
                    archive.writestr(f"{name}/{index}.png", cv2.imencode(".png", tile)[1].tobytes())
    return folder


def test_loose_and_zipped_parts_give_classes_and_splits(zipped, tmp_path):
    for path in zipped.iterdir():
        shutil.unpack_archive(path, tmp_path / "loose" / path.stem)
    found = [
        find_examples(of, None, None, None, (), Setup({"mpp": 1})).rows
        for of in (zipped, tmp_path / "loose")
    ]
    assert found[0] == found[1]
    assert len({(row.split, row.label) for row in found[0].values()}) == len(found[0]) / 2 == 6


def test_tiles_need_a_resolution_and_without_parts_patients(zipped, tmp_path):
    with pytest.raises(tfpath.UsageError, match="--mpp"):
        tfpath.train_tumor(zipped, output=tmp_path / "model")
    tiles = (zipped / "train.zip").rename(tmp_path / "tiles.zip")
    with pytest.raises(tfpath.UsageError, match="--patient slide"):
        tfpath.train_tumor(tiles, mpp=1, output=tmp_path / "model")


def test_vgg19_loads_keras_weights_trains_and_is_scored(zipped, tmp_path):
    published = keras.applications.VGG19(include_top=False, weights=None)
    published.save_weights(weights := tmp_path / "vgg19.weights.h5")
    model = tfpath.models.build("vgg19", pretrained=weights)
    assert model.get_layer("base").count_params() == 20_024_384
    tiles = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    expected = published(keras.applications.vgg19.preprocess_input(tiles.astype(np.float32)))
    np.testing.assert_allclose(model.layers[2](model.layers[1](tiles)), expected, atol=1e-4)

    options = {"mpp": 1, "epochs": 1, "passes": 1, "batch_size": 2, "stain": "reinhard"}
    bundle = tfpath.train_tumor(zipped, init=weights, output=tmp_path / "model", **options)
    manifest = bundle.manifest
    assert (manifest.arch, manifest.tile_size, manifest.stain.method) == ("vgg19", 40, "reinhard")
    scores = tfpath.evaluate(bundle, zipped, mpp=1)
    assert (scores["slides"], scores["log_loss"]) == (4, manifest.metrics["test"]["log_loss"])
    assert_builtin(bundle.path / "model.tflite")
    serving, tile = load_saved_model(bundle).signatures, np.full((1, 40, 40, 3), 180, np.uint8)
    expected = load_keras(bundle)(tile)
    for name in ("serving_default", "from_pixels"):
        answer = serving[name](normalised_tiles=tile)["probabilities"]
        np.testing.assert_allclose(answer, expected, atol=1e-4)
    np.testing.assert_allclose(bundle.model()(tile)["probabilities"], expected, atol=1e-4)
