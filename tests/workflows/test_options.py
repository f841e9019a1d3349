import json
import shutil

import numpy as np
import pytest
import shapely
import tifffile

import tfpath
from tests import formats
from tests.helpers import cli, difference, read_rows
from tests.slides.test_formats import swapped_profile
from tfpath.report.pictures import save_picture
from tfpath.slides.source import resize


def write_boxes(path, **boxes):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.box(*box)),
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for name, box in boxes.items()
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def centres(folder):
    return np.array(
        [[float(r["x_px"]), float(r["y_px"])] for r in read_rows(folder / "nuclei.csv")]
    )


def test_a_table_gives_each_slide_its_resolution(section, tmp_path):
    for name, width_px in {"007": 2400, "fine": 3200, "unlisted": 1200}.items():
        save_picture(
            tmp_path / "in" / f"{name}.jpg", resize(section.image, width_px, width_px * 3 // 4)
        )
    (table := tmp_path / "mpp.csv").write_text("Slide ID;MPP\n007.jpg;0,5\nfine;0,375\nunlisted;\n")
    result = cli("tile", tmp_path / "in", "--mpp", table, "-o", tmp_path / "out")
    coarse, fine, unlisted = read_rows(tmp_path / "out" / "results.csv")
    assert float(fine["tissue_mm2"]) == pytest.approx(float(coarse["tissue_mm2"]), rel=0.03)
    assert int(fine["tiles"]) == pytest.approx(int(coarse["tiles"]), abs=2)
    assert (unlisted["status"], unlisted["tissue_mm2"], result.returncode) == ("failed", "", 1)
    assert "--mpp" in unlisted["message"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slide,size\nsection,1", "slide and mpp"),
        ("slide,mpp\nsection,40x", "not a number"),
        ("slide,mpp\nsection,0", "--mpp for section is 0"),
        ("slide,mpp\nsection,0.5\nsection.svs,0.25", "disagree"),
        ("slide,mpp\nother,0.5", "matches a file"),
    ],
)
def test_a_wrong_table_of_resolutions_names_the_cause(shared_slide, tmp_path, text, message):
    (tmp_path / "mpp.csv").write_text(text)
    with pytest.raises(tfpath.UsageError, match=message):
        tfpath.density(shared_slide, mpp=tmp_path / "mpp.csv")


def test_pixels_that_are_not_square_give_the_same_results(section, shared_slide, tmp_path):
    resolution = {"resolution": (1e4 / 0.25, 1e4 / 0.5), "resolutionunit": "centimeter"}
    wide = resize(section.image, 4800, 1800)
    tifffile.imwrite(path := tmp_path / "wide.tif", wide, **formats.TILED, **resolution)
    tfpath.tile([shared_slide, path], output=tmp_path / "out")
    table = tfpath.analyze([shared_slide, path], output=tmp_path / "out")
    for column in ("tissue_mm2", "tiles", "density_percent", "nuclei"):
        assert table[column][1] == pytest.approx(table[column][0], rel=0.05)


def test_outlines_keep_and_leave_out_and_the_parts_add_up(shared_slide, tmp_path):
    box = (600, 400, 1500, 1300)
    rows = {"whole": tfpath.analyze(shared_slide).iloc[0]}
    for name in ("Tumor", "Ignore*"):
        roi, out = write_boxes(tmp_path / "roi.geojson", **{name: box}), tmp_path / name.strip("*")
        rows[name] = tfpath.analyze(shared_slide, roi=roi, output=out).iloc[0]
        inside = shapely.intersects_xy(shapely.box(*box), centres(out / "section"))
        assert inside.mean() == pytest.approx(float(name == "Tumor"), abs=0.002)
    for column in ("tissue_mm2", "nuclei"):
        total = rows["Tumor"][column] + rows["Ignore*"][column]
        assert total == pytest.approx(rows["whole"][column], rel=0.01)


def test_tiles_follow_a_changed_outline_and_aperios_negative_pen(slide_path, tmp_path):
    other, out = shutil.copy(slide_path, slide_path.with_name("other.svs")), tmp_path / "out"
    write_boxes(tmp_path / "roi" / "section.svs.geojson", Region=(0, 0, 1120, 1800))
    left, everything = tfpath.tile([slide_path, other], roi=tmp_path / "roi", output=out)["tiles"]
    assert max(int(row["x_px"]) for row in read_rows(out / "section" / "tiles.csv")) == 896
    corners = "".join(
        f'<Vertex X="{x}" Y="{y}"/>' for x, y in shapely.box(0, 0, 1120, 1800).exterior.coords
    )
    (tmp_path / "a.xml").write_text(
        '<Annotations><Annotation><Regions><Region NegativeROA="1">'
        f"<Vertices>{corners}</Vertices></Region></Regions></Annotation></Annotations>"
    )
    assert (
        tfpath.tile(slide_path, roi=tmp_path / "a.xml", output=out)["tiles"][0] == everything - left
    )


def test_outlines_of_another_slide_are_refused(slide_path, tmp_path):
    roi = write_boxes(tmp_path / "roi.geojson", Tumor=(9000, 9000, 9500, 9500))
    assert "lie outside" in tfpath.density(slide_path, roi=roi)["message"].item()
    shutil.copy(slide_path, slide_path.with_name("other.svs"))
    with pytest.raises(tfpath.UsageError, match="outlines none of the slides"):
        tfpath.density(slide_path.parent, roi=roi)


def test_qupaths_coordinates_are_less_the_bounds_offset_both_ways(section, tmp_path):
    formats.write_scn(path := tmp_path / "a.scn", section.image, 0.5, offset_px=(640, 384))
    roi = write_boxes(tmp_path / "a.geojson", Tumor=(1200, 900, 2400, 1800))
    tfpath.nuclei(path, roi=roi, output=tmp_path / "out")
    found = centres(tmp_path / "out" / "a")
    assert len(found) > 50 and (found.min(axis=0) >= (1840, 1284)).all()
    features = json.loads((tmp_path / "out" / "a" / "nuclei.geojson").read_bytes())["features"]
    drawn = shapely.centroid([shapely.geometry.shape(of["geometry"]) for of in features])
    assert np.abs(np.add(shapely.get_coordinates(drawn), (640, 384)) - found).mean() < 1


def test_a_model_reads_colours_as_it_was_trained_to(section, slide_model, tmp_path):
    formats.write_svs(
        path := tmp_path / "a.svs", section.image[..., ::-1], 0.5, iccprofile=swapped_profile()
    )
    with tfpath.open_slide(path, icc=True) as slide:
        assert (
            difference(slide.read_region(0, 0, size_px=900, mpp=0.5), section.image[:900, :900]) < 3
        )
    assert slide_model.manifest.icc is False
    with pytest.raises(tfpath.UsageError, match="Leave out --icc"):
        tfpath.grade(path, model=slide_model, icc=True)
    tfpath.embed(path, encoder=slide_model, icc=True, output=tmp_path / "features")
    refused = tfpath.grade(tmp_path / "features" / "a.h5", model=slide_model)
    assert "with --icc" in refused["message"].item()

    from tfpath.bundle.bundle import seal

    folder = shutil.copytree(slide_model.path, tmp_path / "model")
    seal(folder, slide_model.manifest.model_copy(update={"icc": True}))
    of_slide, of_file = (tfpath.grade(of, model=folder) for of in (path, tmp_path / "features"))
    assert of_slide["p_1"].item() == of_file["p_1"].item()


@pytest.mark.parametrize(
    ("task", "data", "more"),
    [
        ("grade", "in", ""),
        ("density", "in", "--target grade"),
        ("nuclei", "in", ""),
        ("tumor", "in", "--mpp 1"),
        ("spatial", "labels.csv", ""),
    ],
)
def test_every_training_has_a_dry_run_that_honours_where(section, tmp_path, task, data, more):
    rows = ["slide,patient,grade,site,size"]
    for index in range(50):
        rows.append(f"s{index},p{index},{1 + index % 2 * 2},{'A' if index < 40 else 'B'},{index}")
        folder = tmp_path / "in" / ("normal", "tumor")[index % 2]
        save_picture(folder / f"s{index}.png", section.image[800 + index :, 900:][:64, :64])
        if task == "nuclei":
            save_picture(folder / f"s{index}_mask.png", np.ones((64, 64), np.uint8))
    (tmp_path / "labels.csv").write_text(
        "\n".join([*rows, "absent,p99,1,A,0"][: 51 + (task != "spatial")])
    )
    arguments = f"train {task} {data} --labels labels.csv --where site=A --dry-run -o model {more}"
    result = cli(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    _, *sets, estimate = result.stdout.splitlines()
    assert sum(int(line.split()[1]) for line in sets) == 40
    assert estimate.startswith("Estimated time")
    assert task == "spatial" or "Rows without a file, left out: 1 (absent)" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "labels.csv"]
