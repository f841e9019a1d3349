import json
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfpath
from tests.helpers import cli, read_rows
from tfpath.tasks.grade.heatmap import grid_step, heat_layer

PROBABILITIES = ["p_1", "p_2", "p_3"]


def test_without_tensorflow_it_gives_keras_probabilities(feature_cohort, feature_model, tmp_path):
    import keras

    bags = feature_cohort / "bags.npz"
    assert cli("grade", bags, "--model", feature_model.path, "-o", tmp_path).returncode == 0
    model = keras.saving.load_model(feature_model.path / "model.keras")
    rows = read_rows(tmp_path / "results.csv")
    assert len(rows) == 180
    for row in rows[::10]:
        expected = model(np.load(bags)[row["slide"]][None])[0]
        np.testing.assert_allclose([float(row[p]) for p in PROBABILITIES], expected, atol=1e-4)


def test_training_patients_are_flagged(feature_cohort, feature_model):
    table = tfpath.grade(feature_cohort / "bags.npz", model=feature_model).set_index("slide")
    for row in read_rows(feature_model.path / "predictions.csv"):
        assert table.loc[row["slide"], "seen_in_training"] == (row["split"] != "test")


def test_a_device_needs_only_the_manifest_and_the_networks(slide_model, shared_slide, tmp_path):
    for name in ("bundle.json", "model.tflite", "encoder.tflite"):
        shutil.copy(slide_model.path / name, tmp_path)
    assert cli("analyze", shared_slide, "--model", tmp_path, "-o", tmp_path / "o").returncode == 0
    (row,) = read_rows(tmp_path / "o" / "results.csv")
    assert (row["grade"], row["seen_in_training"]) == ("2", "unknown")
    assert (tmp_path / "o" / "section" / "attention.png").exists()


def test_a_slide_and_its_feature_file_get_one_answer(slide_model, shared_slide, tmp_path):
    tfpath.embed(shared_slide, encoder=slide_model, output=tmp_path)
    answers = [tfpath.grade(s, model=slide_model) for s in (shared_slide, tmp_path / "section.h5")]
    np.testing.assert_allclose(answers[0][PROBABILITIES], answers[1][PROBABILITIES], atol=1e-6)


def test_features_of_another_resolution_are_refused(slide_model, shared_slide, tmp_path):
    tfpath.embed(shared_slide, encoder=slide_model, tile_mpp=1, output=tmp_path)
    row = tfpath.grade(tmp_path / "section.h5", model=slide_model).iloc[0]
    assert row["status"] == "failed"
    assert "at 1 µm/px, but the model was trained on" in row["message"]


def test_features_of_another_width_are_refused(feature_model, tmp_path):
    np.save(tmp_path / "a.npy", np.ones((5, 17)))
    assert "17 wide" in tfpath.grade(tmp_path / "a.npy", model=feature_model)["message"].item()


def test_a_model_of_undeclared_features_refuses_slides_but_density_runs(feature_model, slide_path):
    row = tfpath.analyze(slide_path, models=feature_model, tasks="density,grade").iloc[0]
    assert (row["status"], row["density_percent"]) == ("ok", pytest.approx(50, abs=3))
    assert "holds no encoder" in row["message"]


def test_two_models_of_one_target_are_an_error(feature_model, shared_slide):
    with pytest.raises(tfpath.UsageError, match="Two bundles"):
        tfpath.analyze(shared_slide, models=[feature_model, feature_model])


def test_the_heatmap_lines_up_at_the_far_corner():
    coords, extent = np.array([[0, 0], [19_000, 9_000]]), np.array([20_000, 10_000])
    painted = heat_layer((100, 200), extent, coords, np.full(2, 1000), np.array([0.1, 0.9]))
    changed = painted[..., 3] > 0
    assert changed.sum() == 200
    assert changed[90:, 190:].all()
    assert painted[95, 195].sum() > painted[5, 5].sum()


@given(st.integers(1, 999), st.integers(0, 999), st.integers(0, 999))
def test_an_unstated_tile_side_is_the_grids_step(step, offset, seed):
    grid = np.argwhere(np.random.default_rng(seed).random((12, 12)) < 0.7)
    assert grid_step(offset + step * grid).tolist() == [step, step]


def test_odd_slides_need_review_and_usual_ones_do_not(feature_cohort, feature_model, tmp_path):
    assert tfpath.grade(feature_cohort / "bags.npz", model=feature_model)["needs_review"].sum() < 5
    usual = np.load(feature_cohort / "bags.npz")["s000"]
    np.savez(tmp_path / "odd.npz", a=usual + 3, b=usual / 20, c=usual[:1])
    table = tfpath.grade(tmp_path / "odd.npz", model=feature_model)
    assert table["needs_review"].all()
    for message, reason in zip(
        table["message"], ["unlike", "unlike", "little tissue"], strict=True
    ):
        assert reason in message


def test_the_most_attended_tile_is_outlined_where_it_lies(feature_model, tmp_path):
    """STAMP's coordinates are microns."""
    features = np.random.default_rng(0).standard_normal((20, 16)).astype(np.float16)
    features[7, 3] = 8
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(feats=features, coords=256.0 * np.argwhere(np.ones((4, 5))))
        file.attrs.update(unit="um", tile_size_um=256, extractor="uni")
    tfpath.grade(tmp_path / "a.h5", model=feature_model, mpp=0.5, output=tmp_path / "out")
    outlines = json.loads((tmp_path / "out" / "a" / "attention.geojson").read_bytes())["features"]
    (top,) = (of for of in outlines if of["properties"].get("name") == "Most attended 1")
    assert top["geometry"]["coordinates"][0][:3] == [[512, 1024], [1024, 1024], [1024, 1536]]
    shares = [of["properties"]["measurements"]["attention"] for of in outlines[:20]]
    assert sum(shares) == pytest.approx(1)
