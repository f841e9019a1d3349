import pytest

import tfpath
from tests.helpers import read_rows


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
    assert len({(row["patient"], row["split"]) for row in rows}) == 60


def test_the_manifest_and_card_name_no_slide(feature_model):
    for name in ("bundle.json", "README.md"):
        assert "s001" not in (feature_model.path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "epochs"),
        ({"epoch": 3}, "epoch: Extra"),
        ({"arch": "x"}, "acmil or abmil"),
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
        folder / "bags.npz", labels=folder / "slides.csv", output=tmp_path / "model", epochs=15
    )
    assert bundle.manifest.metrics["validation"]["auc"] > 0.65
