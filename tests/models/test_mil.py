import keras
import numpy as np
import pytest
import tensorflow as tf

from tfpath import UsageError, data, models
from tfpath.bundle.runtime import LiteModel
from tfpath.convert.export import export_network


@pytest.mark.parametrize(
    ("arch", "feature_dim", "parameters"),
    [
        ("acmil", 1024, 665_495),
        ("acmil", 512, 202_135),
        ("abmil", 1024, 657_284),
        ("abmil", 512, 197_764),
    ],
)
def test_parameter_counts(arch, feature_dim, parameters):
    assert models.build(arch, feature_dim=feature_dim, num_classes=3).count_params() == parameters


@pytest.mark.parametrize("arch", models.MIL_MODELS)
def test_contract(arch, tmp_path):
    rng = np.random.default_rng(0)
    bags = [rng.standard_normal((tiles, 8), np.float32) for tiles in (1, 7, 30)]
    model = models.build(arch, feature_dim=8, num_classes=3)
    assert type(model).from_config(model.get_config()).get_config() == model.get_config()

    before = model.get_weights()
    model.compile(keras.optimizers.Adam(1e-2), metrics=["accuracy"])
    history = model.fit(data.bags(bags, [0, 1, 2]), epochs=15, shuffle=False, verbose=0).history
    assert history["accuracy"][-1] == 1
    kernels = [pair for pair in zip(before, model.get_weights(), strict=True) if pair[0].ndim > 1]
    assert not any(np.array_equal(*pair) for pair in kernels)

    spec = tf.TensorSpec((1, None, 8), tf.float32, name="features")
    export_network(model, model.explain, spec, [], tmp_path)
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    saved = tf.saved_model.load(tmp_path / "saved_model")
    for bag in (bags[0][None], rng.standard_normal((1, 100_000, 8), np.float32)):
        lite = LiteModel(tmp_path / "model.tflite")(features=bag)
        for other in (reloaded(bag), saved.serve(bag)["probabilities"], lite["probabilities"]):
            np.testing.assert_allclose(other, model(bag), atol=1e-4)
        assert lite["attention"].sum() == pytest.approx(1, abs=1e-3)


def test_the_order_of_tiles_does_not_matter():
    model = models.build("acmil", feature_dim=8, num_classes=3)
    bag = np.random.default_rng(0).standard_normal((1, 50, 8), np.float32)
    np.testing.assert_allclose(model(bag), model(bag[:, ::-1]), atol=1e-6)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(UsageError, match="acmil"):
        models.build("acmill")
