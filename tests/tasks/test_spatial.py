import numpy as np
import pytest

import tfpath
from tests.helpers import cli, read_rows
from tfpath.cohort.tables import write_table
from tfpath.stats.cell_graphs import PAPER_FEATURES

POINTS = np.random.default_rng(0).uniform(0, 400, (200, 2)).round(1)


def test_a_table_of_centroids_gives_a_row_per_section(tmp_path):
    rows = [
        {"X": x, "Y": y, "Section": 1 + (n < 4), "Class": "ab"[n % 2]}
        for n, (x, y) in enumerate(POINTS)
    ]
    write_table(path := tmp_path / "cells.csv", rows, list(rows[0]))
    assert cli("spatial", path, "-o", tmp_path / "out").returncode == 1
    assert cli("spatial", path, "--mpp", 0.5, "-o", tmp_path / "out").returncode == 0
    large, small = read_rows(tmp_path / "out" / "spatial.csv")
    assert list(large) == ["slide", "section", "tbr", *PAPER_FEATURES, "made_with"]
    expected = tfpath.spatial_features(POINTS[4:] / 2)
    assert [float(large[name]) for name in PAPER_FEATURES] == [
        expected[of] for of in PAPER_FEATURES
    ]
    assert (small["slide"], small["nuclei_count"], small["voronoi_area_mean"]) == ("cells", "4", "")

    path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    table = tfpath.spatial(path, mpp=0.5, malignant="A", all_features=True)
    assert table["nuclei_count"].tolist() == [98, 2]
    assert table["density_max"][0] == tfpath.spatial_features(POINTS[4::2] / 2)["density_max"]
    assert "density_neighbors_in_distance_0_mean" in table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n"1,200",3\n', "thousands or decimals"),
        ("x,y\n1,\n", "no position"),
        ("x,y\n1,a\n", "'a'"),
    ],
)
def test_a_doubtful_position_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    row = tfpath.spatial(tmp_path / "a.csv", mpp=0.5).iloc[0]
    assert row["status"] == "failed"
    assert message in row["message"]


def test_a_slide_its_stored_nuclei_and_their_table_agree(shared_slide, tmp_path):
    direct = tfpath.spatial(shared_slide)
    tfpath.nuclei(shared_slide, output=tmp_path)
    assert direct.equals(tfpath.spatial(tmp_path / "section" / "nuclei.csv"))
    assert direct.equals(tfpath.spatial(shared_slide, output=tmp_path))
    assert (
        direct["nuclei_count"].item() == len(read_rows(tmp_path / "section" / "nuclei.csv")) > 100
    )
    assert "all nuclei; all tissue" in direct["made_with"].item()
    assert "spatial-voronoi.jpg" in (tmp_path / "section" / "report.html").read_text(
        encoding="utf-8"
    )
