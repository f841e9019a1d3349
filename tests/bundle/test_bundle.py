import json
import shutil

import pytest

import tfpath
from tfpath.bundle.bundle import seal


@pytest.fixture
def copy(feature_model, tmp_path):
    return shutil.copytree(feature_model.path, tmp_path / "model")


def test_a_cut_network_is_refused_by_name(copy):
    (copy / "model.tflite").write_bytes((copy / "model.tflite").read_bytes()[:-1])
    with pytest.raises(tfpath.BundleError, match=r"model\.tflite: was changed"):
        tfpath.load(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 999}, "Upgrade tfpath"),
        ({"classes": []}, "two classes"),
        ({"classes": ["3", "2", "1"]}, "was changed after it was written"),
        ({"target": "../../a"}, "target"),
        ({"sha256": {"../other.tflite": ""}, "manifest_sha256": None}, "missing from the bundle"),
    ],
)
def test_a_wrong_manifest_is_refused(copy, change, message):
    manifest = copy / "bundle.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(tfpath.BundleError, match=message):
        tfpath.load(copy)


def test_another_folder_is_not_a_bundle(tmp_path):
    with pytest.raises(tfpath.BundleError, match="is not a bundle"):
        tfpath.load(tmp_path)


def test_a_changed_list_of_training_patients_is_refused(copy):
    (copy / "predictions.csv").write_text("slide,patient,split")
    with pytest.raises(tfpath.BundleError, match=r"predictions\.csv: was changed"):
        tfpath.load(copy)


def test_a_keras_file_that_carries_code_is_not_run(copy, tmp_path):
    import keras

    from tfpath.models.loading import load_keras

    marker = str(tmp_path / "ran")
    layer = keras.layers.Lambda(lambda x, path=marker: open(path, "w").close() or x)  # noqa: PTH123
    keras.Sequential([keras.Input((2,)), layer]).save(copy / "model.keras")
    (tmp_path / "ran").unlink()
    seal(copy, tfpath.load(copy).manifest)
    with pytest.raises(tfpath.BundleError, match=r"model\.keras: is not a model"):
        load_keras(tfpath.load(copy))
    assert not (tmp_path / "ran").exists()
