"""The whole chain, on generated slides: sections, bed, nuclei, features, ensemble, probability."""

import json

import numpy as np
import pytest
import shapely

import tfpath
from tests.helpers import cli, draw_nuclei, read_rows
from tfpath.cohort.tables import write_table
from tfpath.slides.pyramid import write_image

pytestmark = pytest.mark.usefixtures("unoptimised_graphs")

SIDE_PX, GLASS_PX = 384, 128
BED = shapely.box(GLASS_PX, GLASS_PX, GLASS_PX + SIDE_PX, GLASS_PX + SIDE_PX)


def write_slide(path, spacing_px, seed):
    """A section whose left half is tumour, unless it has no `spacing_px`, and a benign one."""
    quiet = [draw_nuclei(SIDE_PX, 22, seed + 100 * n)[0] for n in (1, 2, 3)]
    quiet = [(255 - (255 - of) * [0.35, 0.6, 0.5]).astype(np.uint8) for of in quiet]
    left = draw_nuclei(SIDE_PX, spacing_px, seed)[0] if spacing_px else quiet[2]
    glass = np.full((SIDE_PX, 2 * GLASS_PX, 3), 243, np.uint8)
    image = np.hstack([left, quiet[0], glass, quiet[1]])
    path.parent.mkdir(exist_ok=True)
    write_image(
        path, np.pad(image, ((GLASS_PX,) * 2,) * 2 + ((0, 0),), constant_values=243), mpp=0.5
    )
    feature = {
        "geometry": BED.__geo_interface__,
        "properties": {"classification": {"name": "Tumor"}},
    }
    path.with_suffix(".geojson").write_text(json.dumps([feature] if spacing_px else []))


@pytest.mark.usefixtures("published_weights")
def test_from_outlined_slides_to_a_probability_of_high_grade(tmp_path):
    rows = []
    for index in range(20):
        high = index % 2
        write_slide(tmp_path / "slides" / f"s{index}.svs", 24 - 7 * high + index % 3, index)
        rows.append(
            {"slide": f"s{index}", "patient": f"p{index}", "grade": 2 + high, "age": 40 + index}
        )
    write_table(labels := tmp_path / "labels.csv", rows, list(rows[0]))
    small = {"tile_size": 32, "tile_mpp": 2, "epochs": 2, "passes": 3, "stain": "none"}
    tumor = tfpath.train_tumor(
        tmp_path / "slides", labels=labels, output=tmp_path / "tumor", **small
    )
    assert tumor.manifest.metrics["test"]["accuracy"] == 1

    features = tfpath.spatial(tmp_path / "slides", models=tumor, output=tmp_path / "features")
    assert features["tbr"].tolist() == [1, 0] * 20
    nuclei = read_rows(tmp_path / "features" / "s0" / "nuclei.csv")
    assert len(nuclei) == pytest.approx(15**2, rel=0.15)
    assert all(
        BED.buffer(1).contains(shapely.Point(float(of["x_px"]), float(of["y_px"]))) for of in nuclei
    )
    quick = {"arch": "lr", "candidates": 2, "draws": 1, "clinical": "age", "workers": 1}
    model = tfpath.train_spatial(
        tmp_path / "features", labels=labels, output=tmp_path / "model", **quick
    )

    new = {
        "low": (25, "a", 50),
        "high": (17, "b", 50),
        "high2": (18, "b", 50),
        "ageless": (17, "c", ""),
        "benign": (0, "d", 50),
    }
    for name, (spacing_px, *_) in new.items():
        write_slide(tmp_path / "new" / f"{name}.svs", spacing_px, 50)
    rows = [{"slide": name, "patient": of[1], "Age": of[2]} for name, of in new.items()]
    write_table(labels, rows, list(rows[0]))
    options = "--model", tumor.path, "--model", model.path, "--labels", labels
    assert cli("analyze", tmp_path / "new", *options, "-o", tmp_path / "out").returncode == 0
    results = {row["slide"]: row for row in read_rows(tmp_path / "out" / "results.csv")}
    low, *highs = (float(results[name]["p_high_grade"]) for name in ("low", "high", "high2"))
    assert low < 0.5 < min(highs)
    for name, cause in {"ageless": "no value for age", "benign": "no tumour bed"}.items():
        assert (results[name]["p_high_grade"], cause in results[name]["message"]) == ("", True)
    patients = read_rows(tmp_path / "out" / "patients.csv")
    assert [row["slides"] for row in patients] == ["1", "2", "1", "1"]
    assert float(patients[1]["p_high_grade"]) == pytest.approx(np.mean(highs), abs=1e-6)

    row = tfpath.analyze(tmp_path / "new" / "low.svs", models=model, labels=labels).iloc[0]
    assert "all tissue', but the model's with" in row["message"]
