import json

import cv2
import numpy as np
import pytest
import shapely

import tfpath
from benchmarks.nuclei_robustness import count_changes
from tests.helpers import cli, draw_nuclei, read_rows
from tfpath.batch.folder import ResultsFolder
from tfpath.batch.slide_run import Order, SlideRun
from tfpath.bundle.runtime import Engine
from tfpath.report.pictures import save_picture
from tfpath.slides.slide import Reading
from tfpath.slides.synthetic import synthetic_section
from tfpath.stats.segmentation import score_instances
from tfpath.tasks.nuclei import task
from tfpath.workflows.analysis import analysis_tasks
from tfpath.workflows.bundles import STARTER_FOLDER


@pytest.fixture
def drawn(tmp_path):
    """Nine windows' worth of drawn nuclei at 0.5 µm/px, and their labels."""
    image, labels = draw_nuclei(1100)
    save_picture(tmp_path / "drawn.png", image)
    return tmp_path / "drawn.png", labels


def test_the_table_the_outlines_and_the_label_image_agree_without_tensorflow(drawn, tmp_path):
    path, truth = drawn
    assert cli("nuclei", path, "--mpp", 0.5, "--masks", "-o", tmp_path / "out").returncode == 0
    folder = tmp_path / "out" / "drawn"
    rows = read_rows(folder / "nuclei.csv")
    assert list(rows[0]) == ["x_px", "y_px", "area_um2", "class", "score", "section"]
    assert read_rows(tmp_path / "out" / "results.csv")[0]["nuclei"] == str(len(rows))
    labels = cv2.imread(str(folder / "instances.png"), cv2.IMREAD_UNCHANGED)
    assert (labels.dtype, labels.shape) == (np.uint16, truth.shape)
    assert score_instances(truth, labels, np.ones(len(rows)))["f1_0.5"] > 0.97

    x, y, area = np.array([list(row.values())[:3] for row in rows], float).T
    assert np.mean(labels[y.astype(int), x.astype(int)] == np.arange(1, len(rows) + 1)) > 0.99
    assert area.sum() == pytest.approx(np.count_nonzero(labels) * 0.25, rel=0.03)
    features = json.loads((folder / "nuclei.geojson").read_bytes())["features"]
    rings = shapely.polygons([feature["geometry"]["coordinates"][0] for feature in features])
    assert shapely.is_valid(rings).all()
    assert shapely.contains_xy(rings, x, y).all()
    named = [feature["properties"]["classification"] for feature in features]
    assert [of["name"] for of in named] == [row["class"] for row in rows]
    assert {len(of["color"]) for of in named} == {3}


def test_masks_are_added_to_a_result_and_outlive_a_later_analyze(drawn, tmp_path):
    options = {"mpp": 0.5, "output": tmp_path / "out"}
    tfpath.nuclei(drawn[0], **options)
    tfpath.nuclei(drawn[0], masks=True, **options)
    tfpath.analyze(drawn[0], **options)
    assert (tmp_path / "out" / "drawn" / "instances.png").exists()


def test_no_cap_cuts_a_crowded_window_short(tmp_path):
    image, labels = draw_nuclei(512, spacing_px=11)
    save_picture(tmp_path / "crowded.png", image)
    assert labels.max() > 2000
    count = tfpath.nuclei(tmp_path / "crowded.png", mpp=0.5)["nuclei"].item()
    assert count == pytest.approx(labels.max(), rel=0.05)


def test_pen_and_fat_hold_no_nuclei(tmp_path):
    section = synthetic_section(width_um=1000, height_um=800, dense_share=0.4, pen=True)
    save_picture(tmp_path / "a.png", section.image)
    tfpath.nuclei(tmp_path / "a.png", mpp=0.5, output=tmp_path / "out")
    rows = read_rows(tmp_path / "out" / "a" / "nuclei.csv")
    inside = [section.fibroglandular[int(float(r["y_px"])), int(float(r["x_px"]))] for r in rows]
    assert len(inside) > 100
    assert np.mean(inside) > 0.95


def test_tissue_without_nuclei_gets_empty_files(tmp_path):
    image = np.full((600, 600, 3), 240, np.uint8)
    cv2.circle(image, (300, 300), 250, (230, 150, 190), -1)
    save_picture(tmp_path / "a.png", image)
    table = tfpath.nuclei(tmp_path / "a.png", mpp=0.5, masks=True, output=tmp_path / "out")
    assert (table["status"].item(), table["nuclei"].item()) == ("ok", 0)
    assert json.loads((tmp_path / "out" / "a" / "nuclei.geojson").read_bytes())["features"] == []


@pytest.mark.parametrize("limit", ["MAX_MASK_NUCLEI", "MAX_MASK_PIXELS"])
def test_masks_past_a_limit_are_refused_and_leave_no_part(drawn, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(task, limit, 100)
    run = SlideRun(
        analysis_tasks((), "nuclei", masks=True), ResultsFolder(tmp_path / "out"), Engine(), False
    )
    row = run(Order(drawn[0], Reading(0.5), None)).row()
    assert row["status"] == "failed"
    assert "Leave out --masks" in row["message"]
    assert not list((tmp_path / "out" / "drawn").glob("*nuclei*"))


@pytest.mark.parametrize(("mpp", "remedy"), [(None, "--mpp"), (1, "finer scan")])
def test_analyze_measures_density_where_nuclei_cannot_be_sought(drawn, mpp, remedy):
    row = tfpath.analyze(drawn[0], mpp=mpp).iloc[0]
    assert (row["status"], row["density_class"], "nuclei" in row) == ("ok", 5, False)
    assert remedy in row["message"]


def test_the_starter_is_small_and_its_card_states_its_limits():
    assert sum(path.stat().st_size for path in STARTER_FOLDER.iterdir()) <= 10e6
    card = (STARTER_FOLDER / "README.md").read_text(encoding="utf-8")
    assert all(words in card for words in ("non-commercial", "colon", "unvalidated on breast"))


def test_real_counts_hold_across_resolution_and_stain(real_data):
    breast = sorted((real_data / "monuseg" / "images").glob("TCGA-A[7R]*"))
    assert np.abs(list(count_changes(breast).values())).max() < 0.1
