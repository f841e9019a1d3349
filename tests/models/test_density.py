import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import assert_builtin
from tfpath import models
from tfpath.bundle import Manifest
from tfpath.bundle.lite import LiteModel
from tfpath.convert.export import count_parameters
from tfpath.convert.pictures import export_pictures
from tfpath.models.density import HEADS, output_layer

pytestmark = pytest.mark.usefixtures("unoptimised_graphs")

# Trainable and total, as the paper gives them.
PARAMETERS = {
    "mobilenet-1": (175_365, 2_436_165),
    "mobilenet-2": (84_869, 2_345_413),
    "mobilenet-3": (741_957, 3_000_069),
    "mobilenet-4": (177_861, 2_438_789),
    "vit-1": (1_740_549,) * 2,
    "vit-2": (945_061,) * 2,
    "vit-3": (484_293,) * 2,
    "vit-4": (169_653,) * 2,
}
IMAGES = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)


@pytest.mark.usefixtures("published_weights")
@pytest.mark.parametrize("arch", PARAMETERS)
def test_it_has_the_papers_size_trains_reloads_and_exports(arch, tmp_path):
    keras.utils.set_random_seed(0)
    model = models.build(arch)
    counted = count_parameters(model)
    assert (counted.trainable, counted.total) == PARAMETERS[arch]
    assert keras.Model.from_config(model.get_config()).count_params() == counted.total

    before = output_layer(model).kernel.numpy()
    model.compile("adam", "sparse_categorical_crossentropy", run_eagerly=True)
    model.fit(IMAGES, np.array([0, 4]), verbose=0)
    assert not np.array_equal(output_layer(model).kernel, before)

    about = {"classes": list("12345"), "tile_size": 224, "parameters": counted, "licence": ""}
    manifest = Manifest(task="density", arch=arch, **about)
    export_pictures(model, explain := models.explainer(model), IMAGES[:1], manifest, tmp_path)
    assert_builtin(tmp_path / "model.tflite")
    saved = tf.saved_model.load(tmp_path / "saved_model")
    np.testing.assert_allclose(saved.from_pixels(IMAGES)["probabilities"], model(IMAGES), atol=1e-4)
    image, lite = IMAGES[1:], LiteModel(tmp_path / "model.tflite")
    for answer in (keras.saving.load_model(tmp_path / "model.keras")(image), model(image)):
        np.testing.assert_allclose(lite(image)["probabilities"], answer, atol=1e-4)
    np.testing.assert_allclose(lite(image)["attention"], explain(image)["attention"], atol=1e-3)


@pytest.mark.parametrize("arch", HEADS)
def test_grad_cam_is_what_tensorflows_gradients_give(arch):
    keras.utils.set_random_seed(0)
    head = models.build(arch, pretrained=False).get_layer("head")
    head.set_weights([abs(w) + 0.5 if w.ndim == 1 else w for w in head.get_weights()])
    features = keras.Input((7, 7, 1280))
    base = keras.Sequential([features, keras.layers.Identity()], name="base")
    model = keras.Model(features, head(base(features)), name=arch)
    given = maps = tf.random.normal((1, 7, 7, 1280))
    layers = head.layers
    if HEADS[arch].filters:
        maps, layers = layers[0](maps), layers[1:]
    with tf.GradientTape() as tape:
        tape.watch(x := maps)
        for layer in layers[:-1]:
            x = layer(x)
        logit = tf.reduce_max(x @ layers[-1].kernel + layers[-1].bias)
    weights = tf.reduce_sum(tape.gradient(logit, maps), (1, 2), keepdims=True)
    expected = np.maximum(np.sum(weights * maps, axis=-1), 0)
    assert expected.any()
    np.testing.assert_allclose(models.explainer(model)(given)["attention"], expected, atol=1e-4)
