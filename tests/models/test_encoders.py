import keras
import numpy as np
import pytest

from tfpath import UsageError, models
from tfpath.weights import hub


@pytest.mark.parametrize(
    ("name", "trainable", "width"),
    [("resnet18", 11_176_512, 512), ("mobilenetv2", 2_223_872, 1280)],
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
