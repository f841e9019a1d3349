import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tfpath
from tests.helpers import read_rows
from tfpath.cohort.tables import write_table
from tfpath.train import cohort, fit

QUICK = {"arch": "abmil", "members": 2, "epochs": 3, "model": {"inner_dim": 16}}


@pytest.fixture
def train(feature_cohort, tmp_path):
    def run(name="model", data=feature_cohort / "bags.npz", **options):
        options = {"labels": feature_cohort / "labels.csv"} | options
        return tfpath.train_grade(data, output=tmp_path / name, **options)

    return run


def test_it_learns_and_writes_a_whole_bundle(feature_model):
    manifest = feature_model.manifest
    assert manifest.metrics["test"]["auc"] > 0.9
    assert (manifest.classes, manifest.encoder) == (["1", "2", "3"], None)
    files = {
        "model.keras",
        "model.tflite",
        "saved_model/saved_model.pb",
        "README.md",
        "report.html",
    }
    assert files <= manifest.sha256.keys()


def test_no_patient_is_in_two_sets(feature_model):
    rows = read_rows(feature_model.path / "predictions.csv")
    assert len({(row["patient"], row["split"]) for row in rows}) == 90


def test_the_manifest_and_card_name_no_slide(feature_model):
    for name in ("bundle.json", "README.md"):
        assert "s001" not in (feature_model.path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "epochs"),
        ({"epoch": 3}, "epoch: Extra"),
        ({"arch": "x"}, "Choose from all, acmil"),
        ({"folds": 40}, "at least 40 for 40 folds"),
        ({"where": "grade=1"}, "needs two classes"),
        ({"target": "stage"}, "no column 'stage'"),
        ({"tile_mpp": 0.5}, "both --encoder and --tile-mpp"),
    ],
)
def test_a_wrong_call_writes_nothing(feature_cohort, tmp_path, options, message):
    data, labels = feature_cohort / "bags.npz", feature_cohort / "labels.csv"
    with pytest.raises(tfpath.UsageError, match=message):
        tfpath.train_grade(data, labels=labels, output=tmp_path / "model", **options)
    assert not any(tmp_path.iterdir())


def test_an_earlier_model_is_not_overwritten(feature_cohort, feature_model):
    data, labels = feature_cohort / "bags.npz", feature_cohort / "labels.csv"
    with pytest.raises(tfpath.UsageError, match="already exists"):
        tfpath.train_grade(data, labels=labels, output=feature_model.path)


def test_it_learns_grade_from_real_bags(real_data, tmp_path):
    folder = real_data / "tcga-brca"
    bundle = tfpath.train_grade(
        folder / "bags.npz", labels=folder / "slides.csv", output=tmp_path / "model", epochs=4
    )
    assert bundle.manifest.metrics["validation"]["auc"] > 0.65


def test_it_predicts_the_components_that_the_labels_have(feature_model):
    assert feature_model.manifest.components == ["mitosis"]
    assert feature_model.manifest.metrics["test"]["components"]["mitosis"]["accuracy"] > 0.8


def test_folds_score_each_patient_once_and_compare_models(train, feature_cohort):
    bundle = train(**QUICK | {"arch": ["abmil", "dsmil"]}, folds=3, learning_rate=5e-3)
    rows = read_rows(bundle.path / "predictions.csv")
    assert len({(row["patient"], row["fold"]) for row in rows}) == 90
    scores = bundle.manifest.metrics["test"]
    assert scores["slides"] == 180
    assert scores["accuracy"] == pytest.approx(
        np.mean([r["predicted"] == r["label"] for r in rows])
    )
    first, second = read_rows(bundle.path / "comparison.csv")
    assert (first["arch"], first["chosen"]) == (bundle.manifest.arch, "True")
    assert float(first["val_auc"]) >= float(second["val_auc"]) > 0.8
    assert tfpath.grade(feature_cohort / "bags.npz", model=bundle)["seen_in_training"].all()


def test_labels_that_mean_nothing_score_no_better_than_chance(train, feature_cohort, tmp_path):
    """Two slides of a patient are made alike, so any leak between sets would show."""
    rng, rows = np.random.default_rng(0), read_rows(feature_cohort / "labels.csv")
    looks = {row["patient"]: rng.standard_normal((5, 64), np.float32) for row in rows}
    np.savez(tmp_path / "bags.npz", **{row["slide"]: looks[row["patient"]] for row in rows})
    bundle = train(data=tmp_path / "bags.npz", **QUICK, folds=3, learning_rate=1e-2)
    assert bundle.manifest.metrics["test"]["auc"] < 0.62


def test_an_interrupted_run_that_streams_ends_as_a_whole_one_does(train, monkeypatch, tmp_path):
    whole, save, saved = train("whole", **QUICK), fit.Fit.save, []

    def save_and_stop(self, path):
        save(self, path)
        saved.append(len(self.history))
        if saved == [1]:
            raise KeyboardInterrupt

    monkeypatch.setattr(fit.Fit, "save", save_and_stop)
    monkeypatch.setattr(cohort, "IN_MEMORY_BYTES", 0)
    with pytest.raises(KeyboardInterrupt):
        train(**QUICK)
    resumed = train(**QUICK)
    assert saved == [1, 2, 3]
    assert read_rows(resumed.path / "predictions.csv") == read_rows(whole.path / "predictions.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "whole"]


def test_ten_patients_a_class_train_and_rule_nothing_out(train, feature_cohort, tmp_path):
    rows = read_rows(feature_cohort / "labels.csv")[:60:2]
    write_table(tmp_path / "few.csv", rows, list(rows[0]))
    bundle = train(labels=tmp_path / "few.csv", epochs=2)
    assert set(tfpath.grade(feature_cohort / "bags.npz", model=bundle)["plausible"]) == {"1|2|3"}


def test_fine_tuning_to_another_target_scores_only_new_patients(train, feature_model):
    bundle = train(init=feature_model, target="tumour type", members=1, epochs=2, seed=1)
    before, after = (read_rows(of.path / "predictions.csv") for of in (feature_model, bundle))
    unseen = [{row["slide"] for row in rows if row["split"] == "test"} for rows in (before, after)]
    assert set() < unseen[1] <= unseen[0]
    assert (bundle.manifest.target, bundle.manifest.classes) == ("tumour_type", ["IDC", "ILC"])
    assert bundle.manifest.metrics["test"]["slides"] == len(unseen[1])


def test_fine_tuning_starts_from_the_earlier_answers(train, feature_model, feature_cohort):
    bundle = train(init=feature_model, epochs=1, learning_rate=1e-9)
    before, after = (
        tfpath.grade(feature_cohort / "bags.npz", model=of) for of in (feature_model, bundle)
    )
    assert after["grade"].tolist() == before["grade"].tolist()


def test_two_folders_of_features_are_compared_under_the_papers_settings(
    train, feature_cohort, tmp_path
):
    config = Path(__file__).parents[2] / "training" / "grade_paper.toml"
    assert tomllib.loads(config.read_text(encoding="utf-8"))["arch"] == "all"
    good, rng = shutil.copy(feature_cohort / "bags.npz", tmp_path), np.random.default_rng(0)
    np.savez(tmp_path / "noise.npz", **{name: rng.random((9, 8)) for name in np.load(good)})
    bundle = train(data=[tmp_path / "noise.npz", good], config=config, arch="abmil", epochs=4)
    compared = read_rows(bundle.path / "comparison.csv")
    assert [row["encoder"] for row in compared] == ["bags.npz", "noise.npz"]
    assert [bundle.manifest.data[part]["patients"] for part in cohort.PARTS] == [54, 18, 18]
