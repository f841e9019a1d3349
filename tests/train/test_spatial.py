import tomllib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import tfpath
from tests.helpers import read_rows
from tfpath.cohort.feature_table import Family
from tfpath.cohort.tables import write_table
from tfpath.convert.tabular import export_pipeline
from tfpath.settings import CLASSIFIERS
from tfpath.train.spatial.pipeline import selection_options, uncorrelated
from tfpath.train.spatial.search import Search
from tfpath.train.spatial.settings import SpatialSettings

QUICK = {"candidates": 3, "max_features": 2, "draws": 1, "folds": 3, "workers": 1}


def write_cohort(folder, signal):
    """Ninety patients with three like sections each. One feature and ER show grade 3."""
    rng, sections, patients = np.random.default_rng(0), [], []
    for index in range(90):
        high, own = index % 3 == 2, rng.standard_normal(5)
        receptor = rng.normal(60 - 20 * signal * high, 20)
        patients.append(
            {"Patient ID": f"p{index}", "Grade": f"G{index % 3 + 1}", "ER": f"{receptor:.0f}%"}
        )
        for section in range(3):
            values = own + 0.05 * rng.standard_normal(5) + [signal * high, 0, 0, 0, 0]
            row = {
                "patient": f"p{index}",
                "section": section,
                "tbr": 1 / 3,
                "mitosis": index % 3 + 1,
            }
            sections.append(row | dict(zip("abcde", values.tolist(), strict=True)))
    for name, rows in {"features": sections, "labels": patients}.items():
        write_table(folder / f"{name}.csv", rows, list(rows[0]))
    return folder / "features.csv", folder / "labels.csv"


def test_an_ensemble_learns_and_evaluate_repeats_its_test(tmp_path):
    table, labels = write_cohort(tmp_path, signal=2)
    options = QUICK | {"arch": "lr,nb", "clinical": "er", "floating": True, "max_features": 3}
    bundle = tfpath.train_spatial(table, labels=labels, output=tmp_path / "model", **options)
    manifest = bundle.manifest
    assert (manifest.target, manifest.classes) == ("high_grade", ["1|2", "3"])
    assert "a" in manifest.inputs["spatial"]
    assert "mitosis" not in manifest.inputs["spatial"]
    assert 0 < manifest.calibration["spatial_weight"] < 1
    assert (manifest.metrics["test"]["patients"], manifest.metrics["test"]["auc"] > 0.9) == (
        27,
        True,
    )
    assert {path.suffix for path in bundle.path.iterdir()} == {
        ".npz",
        ".onnx",
        ".json",
        ".csv",
        ".md",
        ".html",
    }
    scores = tfpath.evaluate(bundle, table, labels=labels)
    assert {key: scores[key] for key in manifest.metrics["test"]} == manifest.metrics["test"]
    tests = {
        row["feature"]: float(row["fdr"]) for row in read_rows(bundle.path / "feature-tests.csv")
    }
    assert tests["a"] < 1e-4 < tests["b"]
    with pytest.raises(tfpath.UsageError, match="features that tfpath does not make"):
        tfpath.analyze(tmp_path, models=bundle)


def test_a_patients_like_sections_do_not_leak_between_folds(tmp_path):
    table, labels = write_cohort(tmp_path, signal=0)
    bundle = tfpath.train_spatial(table, labels=labels, output=tmp_path / "m", arch="knn", **QUICK)
    assert bundle.manifest.metrics["validation"]["auc"] < 0.7


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_each_classifier_gives_the_same_answers_as_onnx(kind, tmp_path):
    rng, labels = np.random.default_rng(0), (np.arange(80) % 4 == 0).astype(int)
    values = rng.normal(labels[:, None], 1, (80, 3)) * [1e-4, 1, 1e4]
    values[0, 0], values[:, 1] = np.nan, values[:, 1].round()
    family = Family(list("abc"), values, np.arange(80), np.ones(80))
    search = Search(kind, family, labels, True, SpatialSettings())
    _, pipeline = search.fit([0, 1, 2], selection_options(kind, 20), slice(60))
    export_pipeline(pipeline, tmp_path / "a.onnx")
    rows = values[[0, *range(60, 80)]]
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    (shares,) = session.run(["probabilities"], {"features": rows.astype(np.float32)})
    np.testing.assert_allclose(shares, pipeline.predict_proba(rows), atol=1e-4)


def test_the_filter_keeps_the_better_of_two_like_features():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    good = labels + 0.5 * rng.standard_normal(200)
    values = np.column_stack(
        [good + 0.3 * rng.standard_normal(200), np.ones(200), good, rng.random(200)]
    )
    assert uncorrelated(values, labels, 0.7) == [2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "ER"}, "--positive"),
        ({"clinical": "grade"}, "is the target"),
        ({"exclude": "z"}, "'z'"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, options, message):
    table, labels = write_cohort(tmp_path, signal=1)
    with pytest.raises(tfpath.UsageError, match=message):
        tfpath.train_spatial(table, labels=labels, output=tmp_path / "model", **options)


def test_the_papers_settings_are_valid():
    text = (Path(__file__).parents[2] / "training" / "spatial_paper.toml").read_text(
        encoding="utf-8"
    )
    assert SpatialSettings(**tomllib.loads(text)).repeats == 100
