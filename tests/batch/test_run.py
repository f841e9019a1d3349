import shutil

import numpy as np
import pytest

import tfpath
from tests.helpers import read_rows
from tfpath.batch.folder import ResultsFolder
from tfpath.cohort.tables import read_table
from tfpath.report.pictures import save_picture
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section
from tfpath.tasks.density import DensityTask


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def fail_with(error):
    def run(self, job):
        raise error

    return run


def test_one_bad_slide_costs_only_itself(slide_path, out):
    (slide_path.parent / "broken.svs").write_text("not a slide")
    save_picture(slide_path.parent / "glass.png", np.full((300, 300, 3), 240, np.uint8))
    tfpath.density(slide_path.parent, output=out)
    broken, glass, section = read_rows(out / "results.csv")
    assert [row["status"] for row in (broken, glass, section)] == ["failed", "no_tissue", "ok"]
    assert "broken.svs: cannot be opened" in broken["message"]
    assert glass["density_percent"] == ""


def test_a_second_command_keeps_earlier_rows_and_columns(slide_path, out):
    other = shutil.copy(slide_path, slide_path.with_name("other.svs"))
    tfpath.density([slide_path, other], output=out)
    tfpath.tile(slide_path, output=out)
    rows = read_rows(out / "results.csv")
    filled = [(row["slide"], bool(row["density_percent"]), bool(row["tiles"])) for row in rows]
    assert filled == [("other", True, False), ("section", True, True)]


def test_finished_work_is_reused(slide_path, out, monkeypatch):
    first = tfpath.density(slide_path, output=out)
    monkeypatch.setattr(DensityTask, "run", fail_with(AssertionError()))
    assert tfpath.density(slide_path, output=out).equals(first)


def test_another_resolution_or_a_changed_slide_is_computed_again(slide_path, out):
    first = tfpath.density(slide_path, output=out).iloc[0]
    doubled = tfpath.density(slide_path, mpp=1, output=out).iloc[0]
    assert doubled["tissue_mm2"] == pytest.approx(4 * first["tissue_mm2"], rel=0.05)
    tfpath.tile(slide_path, output=out)
    dense = synthetic_section(width_um=600, height_um=600, dense_share=1)
    write_image(slide_path, dense.image, mpp=0.5)
    changed = tfpath.density(slide_path, output=out)
    assert changed["density_percent"].item() > 95
    assert "tiles" not in changed


def test_an_interrupted_run_is_finished_by_the_next(slide_path, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DensityTask, "run", fail_with(KeyboardInterrupt()))
        tfpath.density(slide_path, output=out)
    assert read_rows(out / "results.csv")[0]["status"] == "failed"
    assert tfpath.density(slide_path, output=out).equals(tfpath.density(slide_path))


def test_a_users_file_is_never_overwritten(slide_path, out):
    out.mkdir()
    (out / "results.csv").write_text("mine")
    with pytest.raises(tfpath.UsageError, match="did not write"):
        tfpath.density(slide_path, output=out)
    assert [path.read_text() for path in out.iterdir()] == ["mine"]


def test_two_runs_cannot_share_a_folder(slide_path, out):
    with ResultsFolder(out).writing([]), pytest.raises(tfpath.UsageError, match="another run"):
        tfpath.density(slide_path, output=out)


@pytest.mark.parametrize("name", ["=cmd()", "..", "index.html", "007"])
def test_any_slide_name_stays_text_and_inside_the_folder(slide_path, out, name):
    tfpath.density(slide_path.rename(slide_path.with_name(f"{name}.svs")), output=out)
    assert read_table(out / "results.csv", ["slide"]).values("slide") == [name]
    assert not read_rows(out / "results.csv")[0]["slide"].startswith("=")
    assert sorted(path.name for path in out.parent.iterdir()) == ["out", "slides"]


def test_labels_add_the_patient(slide_path, tmp_path):
    (tmp_path / "labels.csv").write_text("slide_id,case_id\nsection.svs,007\n")
    assert tfpath.density(slide_path, labels=tmp_path / "labels.csv")["patient"].item() == "007"
