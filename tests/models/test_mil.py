import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import assert_builtin
from tfpath import UsageError, data, models
from tfpath.bundle.lite import LiteModel
from tfpath.convert.export import export_network
from tfpath.settings import MIL_ARCHS
from tfpath.stats.classification import roc_auc

PARAMETERS = {
    "abmil": [657_284, 197_764],
    "acmil": [665_495, 202_135],
    "clam-sb": [660_874, 199_562],
    "clam-mb": [661_132, 199_820],
    "transmil": [2_672_659, 681_235],
    "dsmil": [537_094, 137_478],
    "dtfd": [790_280, 264_456],
}
WIDTH = 16


def planted(count, seed):
    """Generated bags of noise. Three tiles show class 1 or 2, and class 0 is their absence.

    Any model may learn one class by elimination, so tiles planted for all need not all be found.
    """
    rng, bags, marks = np.random.default_rng(seed), [], []
    labels = np.arange(count) % 3
    for label in labels:
        bags.append(bag := rng.standard_normal((rng.integers(30, 60), WIDTH), np.float32))
        marks.append(rng.permutation(len(bag)) < (3 if label else 0))
        bag[marks[-1], 4 * label : 4 * label + 4] += 3
    return bags, labels, marks


@pytest.fixture(scope="module", params=MIL_ARCHS)
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def trained(arch):
    keras.utils.set_random_seed(0)
    model = models.build(arch, feature_dim=WIDTH, num_classes=3, inner_dim=32)
    before = model.get_weights()
    bags, labels, _ = planted(600, seed=0)
    bags[:3] = bags[0][:1], bags[1][:2], bags[2][:3]
    model.compile(keras.optimizers.Adam(2e-3), metrics=["accuracy"], steps_per_execution=50)
    model.fit(data.bags(bags, labels, shuffle=True), epochs=2, shuffle=False, verbose=0)
    kernels = [pair for pair in zip(before, model.get_weights(), strict=True) if pair[0].ndim > 1]
    assert not any(np.array_equal(*pair) for pair in kernels)
    return model


def test_parameter_counts(arch):
    built = [models.build(arch, feature_dim=width, num_classes=3) for width in (1024, 512)]
    assert [model.count_params() for model in built] == PARAMETERS[arch]


def test_the_config_makes_the_same_model(trained):
    copy = type(trained).from_config(trained.get_config())
    assert (copy.get_config(), copy.count_params()) == (
        trained.get_config(),
        trained.count_params(),
    )


def test_it_learns_and_attends_to_the_planted_tiles(trained):
    bags, labels, marks = planted(30, seed=1)
    explain = tf.function(trained.explain, [tf.TensorSpec((1, None, WIDTH))])
    answers = [explain(bag[None]) for bag in bags]
    assert np.mean([np.argmax(answer["probabilities"]) for answer in answers] == labels) >= 0.9
    pairs = zip(marks, answers, strict=True)
    found = [roc_auc(mark, of["attention"].numpy()[0]) for mark, of in pairs if mark.any()]
    assert np.mean(found) > 0.85


def test_every_format_takes_a_bag_of_any_length(trained, tmp_path):
    spec = tf.TensorSpec((1, None, WIDTH), tf.float32, name="features")
    export_network(trained, trained.explain, spec, [], tmp_path, signatures={})
    assert_builtin(tmp_path / "model.tflite")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    saved, network = (
        tf.saved_model.load(tmp_path / "saved_model"),
        LiteModel(tmp_path / "model.tflite"),
    )
    for tiles in (1, 2, 49, 100_000):
        bag = np.random.default_rng(0).standard_normal((1, tiles, WIDTH), np.float32)
        lite, expected = network(bag), trained.explain(bag)
        for other in (reloaded(bag), saved.serve(bag)["probabilities"], lite["probabilities"]):
            np.testing.assert_allclose(other, expected["probabilities"], atol=1e-4)
        np.testing.assert_allclose(lite["attention"], expected["attention"], atol=1e-5)
        assert lite["attention"].sum() == pytest.approx(1, abs=1e-3)


def test_bags_in_a_batch_do_not_mix(trained):
    bags = np.random.default_rng(0).standard_normal((3, 20, WIDTH), np.float32)
    np.testing.assert_allclose(trained(bags)[1], trained(bags[1:2])[0], atol=1e-5)


def test_the_order_of_tiles_does_not_matter():
    model = models.build("acmil", feature_dim=8, num_classes=3)
    bag = np.random.default_rng(0).standard_normal((1, 50, 8), np.float32)
    np.testing.assert_allclose(model(bag), model(bag[:, ::-1]), atol=1e-6)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(UsageError, match="acmil"):
        models.build("acmill")
