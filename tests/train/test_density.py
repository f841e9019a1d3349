import json
import shutil

import keras
import numpy as np
import pytest

import tfpath
from tests.helpers import cli, read_rows, run_example
from tfpath.report.pictures import save_picture
from tfpath.slides.synthetic import synthetic_section
from tfpath.train.checkpoints import Checkpoints
from tfpath.workflows.sections import find_labelled

pytestmark = pytest.mark.usefixtures("unoptimised_graphs")

SHARES = {1: 0.03, 3: 0.4, 5: 0.9}
PROBABILITIES = [f"p_density_{label}" for label in SHARES]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Twelve patients, each with a generated section of each of three classes."""
    folder = tmp_path_factory.mktemp("classes")
    for index in range(36):
        label, share = list(SHARES.items())[index % 3]
        made = synthetic_section(
            width_um=1400, height_um=1400, mpp=3, dense_share=share, seed=index
        )
        save_picture(folder / f"Class {label}" / f"p{index // 3}" / f"s{index}.png", made.image)
    return folder


@pytest.fixture(scope="module")
def model(folders, published_weights, tmp_path_factory):
    """Trained on the measured classes, and interrupted once."""
    work, add = tmp_path_factory.mktemp("density"), Checkpoints.add
    tfpath.density(folders, output=work / "measured")
    options = {"labels": work / "measured" / "results.csv", "patient": "slide", "epochs": 6}

    def add_and_stop(self, *arguments):
        add(self, *arguments)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "add", add_and_stop)
        tfpath.train_density(folders, output=work / "model", **options)
    return tfpath.train_density(folders, output=work / "model", **options)


def test_it_learns_measured_classes_and_its_card_says_so(model):
    assert model.manifest.metrics["test"]["f1"] == 1
    assert model.manifest.training["epochs_run"] == 6
    assert "not pathologists'" in (model.path / "README.md").read_text(encoding="utf-8")
    assert sorted(path.name for path in model.path.parent.iterdir()) == ["measured", "model"]


def test_without_tensorflow_it_gives_keras_answer_and_a_picture(model, folders, tmp_path):
    path = folders / "Class 3" / "p0" / "s1.png"
    assert cli("density", path, "--model", model.path, "-o", tmp_path).returncode == 0
    (row,) = read_rows(tmp_path / "results.csv")
    assert [row[of] for of in ("density_class", "model_density_class")] == ["3", "3"]
    ((images, _),) = tfpath.data.sections(path, [0])
    expected = keras.saving.load_model(model.path / "model.keras")(images)[0]
    np.testing.assert_allclose([float(row[of]) for of in PROBABILITIES], expected, atol=1e-4)
    page = (tmp_path / "s1" / "report.html").read_text(encoding="utf-8")
    assert "BI-RADS" in page
    assert "density-attention.png" in page
    assert (tmp_path / "s1" / "density-attention.png").exists()


def test_evaluate_scores_only_unseen_sections(model, folders, tmp_path):
    assert (
        cli("evaluate", model.path, folders, "--patient", "slide", "-o", tmp_path).returncode == 0
    )
    scores, own = json.loads((tmp_path / "metrics.json").read_bytes()), model.manifest.metrics
    for key in ("slides", "weighted_kappa", "within_one", "recall_per_class"):
        assert scores[key] == own["test"][key]


def test_a_model_two_classes_from_the_measurement_asks_for_review(folders, tmp_path):
    start = keras.initializers.Constant([0, 0, 9, 0, 0])
    dense = keras.layers.Dense(5, "softmax", kernel_initializer="zeros", bias_initializer=start)
    own = keras.Sequential([keras.Input((32, 32, 3)), keras.layers.Flatten(), dense])
    bundle = tfpath.save_bundle(own, tmp_path / "own", task="density")
    table = tfpath.analyze(sorted(folders.glob("*/p0/*")), models=bundle, tasks="density")
    assert table["message"].str.contains("the model says").tolist() == [True, False, True]
    assert table["needs_review"][[0, 2]].all()
    assert "says class 3, and the measurement 1" in table["message"][0]


def test_models_are_compared_by_patient_and_a_base_is_fine_tuned(
    folders, published_weights, tmp_path
):
    quick = {"epochs": 1, "passes": 1, "batch_size": 8, "unfreeze": True}
    bundle = tfpath.train_density(
        folders, output=tmp_path / "model", arch="mobilenet-3,vit-4", **quick
    )
    rows = read_rows(bundle.path / "predictions.csv")
    assert len({(row["patient"], row["split"]) for row in rows}) == 12
    first, second = read_rows(bundle.path / "comparison.csv")
    assert first["arch"] == bundle.manifest.arch
    assert float(first["val_f1"]) >= float(second["val_f1"])
    assert not bundle.manifest.data["measured_labels"]


def test_fine_tuning_never_scores_what_the_first_model_saw(model, folders, tmp_path):
    with pytest.raises(tfpath.UsageError, match="Too few patients"):
        tfpath.train_density(folders, output=tmp_path / "model", init=model, patient="slide")


def test_class_folders_need_patients_and_may_repeat_names(folders, tmp_path):
    for name in ("train/1", "train/2", "test/2"):
        (tmp_path / name).mkdir(parents=True)
        shutil.copy(next(folders.rglob("*.png")), tmp_path / name / "001.png")
    with pytest.raises(tfpath.UsageError, match="--patient slide"):
        tfpath.train_density(tmp_path, output=tmp_path / "model")
    rows = find_labelled(tmp_path, None, "slide", None, ()).rows.values()
    assert {(row.split, row.label) for row in rows} == {
        ("train", "1"),
        ("train", "2"),
        ("test", "2"),
    }


def test_litert_alone_gives_the_class(model, folders):
    picture = folders / "Class 5" / "p0" / "s2.png"
    row = tfpath.density(picture, model=model).iloc[0]
    found = json.loads(run_example("classify_density.py", model.path, picture))
    assert max(found, key=found.get) == row["model_density_class"]
