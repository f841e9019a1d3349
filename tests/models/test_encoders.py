import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from tfpath import UsageError, models
from tfpath.models.encoders.vit import build_vit
from tfpath.weights import hub
from tfpath.weights.vit_layout import VitSpec


@pytest.mark.parametrize(
    ("name", "trainable", "width"),
    [
        ("resnet18", 11_176_512, 512),
        ("resnet50", 23_508_032, 2048),
        ("mobilenetv2", 2_223_872, 1280),
    ],
)
def test_encoders_have_timms_size_and_reload(name, trainable, width, tmp_path):
    model = models.build(name, pretrained=False)
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == trainable
    tiles = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)
    model.save(tmp_path / "model.keras")
    assert model(tiles).shape == (2, width)
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(tiles), model(tiles)
    )


def test_with_no_network_the_message_says_how_to_bring_the_encoder(monkeypatch):
    def unreachable(*arguments):
        raise ConnectionError

    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr(hub, "hf_hub_download", unreachable)
    with pytest.raises(UsageError, match="With no network"):
        models.build("resnet18")


def test_uni_has_its_published_size():
    with keras.StatelessScope(initialize_variables=False):  # Drawing 1.2 GB of weights is slow.
        assert models.build("uni", pretrained=False).count_params() == 303_350_784


def test_a_vit_reloads(tmp_path):
    spec = VitSpec(width=16, depth=1, heads=2, mlp_width=8, registers=2, gated_mlp=True)
    model = build_vit(spec, 32)
    tiles = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(reloaded(tiles), model(tiles))


def test_a_file_of_another_architecture_is_refused(tmp_path):
    save_file({"conv1.weight": np.zeros(3, np.float32)}, tmp_path / "other.safetensors")
    with pytest.raises(UsageError, match="not a plain vision transformer"):
        models.build(str(tmp_path / "other.safetensors"))
