import keras
import numpy as np
import pytest
from keras import layers

import tfpath


def pooling_model(width, units, activation):
    pool, dense = layers.GlobalMaxPooling1D(), layers.Dense(units, activation)
    return keras.Sequential([keras.Input((None, width)), pool, dense])


def test_a_users_own_encoder_and_model_grade_a_slide(shared_slide, tmp_path):
    keras.utils.set_random_seed(0)
    stack = [layers.Rescaling(1 / 255), layers.Conv2D(4, 3), layers.GlobalAveragePooling2D()]
    network = keras.Sequential([keras.Input((64, 64, 3)), *stack])
    encoder = tfpath.save_bundle(network, tmp_path / "encoder", task="encoder")
    model = pooling_model(4, 1, "sigmoid")
    options = {"classes": ["low", "high"], "encoder": encoder, "tile_size": 64, "tile_mpp": 1}
    bundle = tfpath.save_bundle(model, tmp_path / "model", task="grade", **options)
    row = tfpath.grade(shared_slide, model=bundle, output=tmp_path / "out").iloc[0]
    tiles = tfpath.data.tiles(shared_slide, tile_size=64, tile_mpp=1)
    features = np.concatenate([network(batch["image"]) for batch in tiles])
    assert row["p_high"] == pytest.approx(float(model(features[None])[0, 0]), abs=1e-4)
    assert (row["plausible"], row["seen_in_training"]) == ("low|high", "unknown")


def test_a_fitted_mil_model_keeps_its_answers(tmp_path):
    bag = np.random.default_rng(0).standard_normal((9, 8), np.float32)
    model = tfpath.models.build("clam-sb", feature_dim=8, num_classes=3)
    model.compile("adam")
    model.fit(tfpath.data.bags([bag], [1]), shuffle=False, verbose=0)
    np.save(tmp_path / "a.npy", bag)
    bundle = tfpath.save_bundle(model, tmp_path / "model", task="grade")
    table = tfpath.grade(tmp_path / "a.npy", model=bundle)
    np.testing.assert_allclose(table[["p_1", "p_2", "p_3"]], model(bag[None]), atol=1e-5)


@pytest.mark.parametrize(
    ("activation", "classes", "message"),
    [(None, None, "softmax"), ("softmax", ["a", "b"], "has 3 classes")],
)
def test_a_model_that_would_be_misread_is_refused(tmp_path, activation, classes, message):
    keras.utils.set_random_seed(0)
    with pytest.raises(tfpath.UsageError, match=message):
        tfpath.save_bundle(
            pooling_model(4, 3, activation), tmp_path / "m", task="grade", classes=classes
        )
    assert not any(tmp_path.iterdir())
