import json
import shutil

import pytest

import tfpath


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
        ({"sha256": {"../other.tflite": ""}}, "missing from the bundle"),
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
