import h5py
import numpy as np
import pytest

import tfpath
from tests.helpers import OPEN_ENCODERS, assert_builtin, cli
from tfpath.bundle.saved_model import load_saved_model
from tfpath.slides.tiles import Tiling
from tfpath.workflows.encoders import find_encoder

pytestmark = pytest.mark.usefixtures("published_weights")


@pytest.mark.parametrize("name", [*OPEN_ENCODERS, "tiny-uni"])
def test_converted_encoders_give_pytorchs_features(real_data, name):
    reference = np.load(real_data / "encoders" / "outputs.npz")
    source = name
    if name == "tiny-uni":
        pytest.importorskip("torch")
        source = real_data / "encoders" / name / "pytorch_model.bin"
    encoder = find_encoder(source, Tiling.of(224, 0.5))
    assert_builtin(encoder.path)
    ours = encoder.encode(reference["tiles"])
    saved = load_saved_model(encoder.bundle)
    np.testing.assert_allclose(ours, saved.from_pixels(reference["tiles"])["features"], atol=1e-4)
    theirs = reference[name.replace("-", "_")]
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    assert ((ours * theirs).sum(axis=1) / lengths >= 0.9999).all()
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_each_row_is_the_features_of_the_tile_at_its_coordinates(shared_slide, tmp_path):
    table = tfpath.embed(shared_slide, encoder="mobilenetv2", output=tmp_path)
    with h5py.File(tmp_path / "section.h5") as file:
        features, coords, attributes = file["features"][()], file["coords"][()], dict(file.attrs)
    assert features.shape == (table["tiles"].item(), 1280)
    assert (attributes["encoder"], attributes["tile_mpp"]) == ("mobilenetv2", 0.5)
    with tfpath.open_slide(shared_slide) as slide:
        last = slide.read_region(*coords[-1], size_px=224, mpp=0.5)
    expected = find_encoder("mobilenetv2", Tiling.of(224, 0.5)).encode(last[None])
    np.testing.assert_allclose(features[-1], expected[0], atol=1e-5)


def test_a_converted_encoder_needs_no_tensorflow(shared_slide, tmp_path):
    find_encoder("mobilenetv2", Tiling.of(224, 0.5))
    assert cli("embed", shared_slide, "--encoder", "mobilenetv2", "-o", tmp_path).returncode == 0
    assert (tmp_path / "section.h5").exists()
