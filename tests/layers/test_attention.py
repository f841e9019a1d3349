import keras
import numpy as np
import pytest

from tfpath import layers

BAG = np.random.default_rng(0).standard_normal((2, 40, 8), np.float32)


def test_gated_attention_follows_its_formula():
    layer = layers.GatedAttention(branches=3, units=4)
    scores = layer(BAG)
    v, v_bias, u, u_bias, w, w_bias = layer.get_weights()
    expected = (np.tanh(BAG @ v + v_bias) / (1 + np.exp(-(BAG @ u + u_bias)))) @ w + w_bias
    np.testing.assert_allclose(scores, expected.transpose(0, 2, 1), atol=1e-5)


@pytest.mark.parametrize(("tiles", "hidden"), [(40, 6), (5, 3), (1, 0)])
def test_masking_hides_a_share_of_the_top_tiles_in_training_only(tiles, hidden):
    layer, scores = layers.TopKMasking(k=10, rate=0.6), BAG.transpose(0, 2, 1)[..., :tiles]
    assert np.array_equal(layer(scores), scores)
    changed = np.asarray(layer(scores, training=True)) != scores
    assert (changed.sum(axis=-1) == hidden).all()
    assert ((-scores).argsort().argsort()[changed] < 10).all()


def test_identical_branches_have_the_highest_diversity_loss():
    layer = layers.MultiBranchAttention(mask_rate=0)
    layer.build(BAG.shape)
    layer.set_weights([np.ones_like(weight) for weight in layer.get_weights()])
    layer(BAG, training=True)
    assert float(layer.losses[0]) == pytest.approx(1, abs=1e-5)


def test_the_layers_train_and_reload_in_a_users_model(tmp_path):
    bag = keras.Input((None, 8))
    pooled, _ = layers.AttentionPooling()(bag, layers.TopKMasking()(layers.GatedAttention()(bag)))
    branches, _ = layers.MultiBranchAttention(branches=2)(pooled)
    model = keras.Model(bag, keras.layers.Dense(1)(keras.layers.Flatten()(branches)))
    model.compile("adam", "mse")
    losses = model.fit(BAG, np.array([3.0, -3.0]), epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(BAG), model(BAG))
