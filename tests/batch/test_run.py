import os
import shutil
import time

import numpy as np
import psutil
import pytest
import tifffile

import tfpath
from tests import formats
from tests.helpers import python_without_tensorflow, read_rows
from tfpath.batch.folder import ResultsFolder
from tfpath.cohort.tables import read_table
from tfpath.report.pictures import save_picture
from tfpath.slides.pyramid import write_image
from tfpath.slides.synthetic import synthetic_section
from tfpath.tasks.density import DensityTask
from tfpath.tasks.job import Outcome
from tfpath.workflows.slides import run_tasks


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


class Faulty(DensityTask):
    """Stands for a reader that does something to its process on one slide."""

    def __init__(self, fault):
        self.fault = fault

    def run(self, job):
        if job.name == "section":
            self.fault()
        return super().run(job)


def raising(error):
    def fault():
        raise error

    return fault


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


def test_finished_work_is_reused_even_if_the_slide_was_moved(slide_path, out):
    first = tfpath.density(slide_path, output=out)
    moved = shutil.copy(slide_path, out.parent)
    slide_path.unlink()
    assert run_tasks(moved, [Faulty(os.abort)], output=out).equals(first)


@pytest.mark.parametrize(
    ("fault", "cause"), [(os.abort, "crashed the process"), (lambda: time.sleep(99), "no progress")]
)
def test_a_reader_that_crashes_or_hangs_costs_one_slide(slide_path, out, fault, cause):
    shutil.copy(slide_path, slide_path.with_name("z.svs"))
    run_tasks(slide_path.parent, [Faulty(fault)], output=out, workers=1, timeout=6)
    lost, other = read_rows(out / "results.csv")
    assert (lost["status"], lost["density_percent"], other["status"]) == ("failed", "", "ok")
    assert cause in lost["message"] and "section.svs" in lost["message"]
    assert tfpath.density(slide_path, output=out)["status"].item() == "ok"


def test_a_change_that_keeps_size_time_and_header_is_noticed(section, tmp_path, out):
    tifffile.imwrite(path := tmp_path / "a.tif", section.image)
    first, status = tfpath.tile(path, mpp=0.5, output=out), path.stat()
    tifffile.memmap(path)[900:] = 245
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    changed = tfpath.density(path, mpp=0.5, output=out)
    assert changed["tissue_mm2"].item() < 0.7 * first["tissue_mm2"].item()
    assert not (out / "a" / "tiles.csv").exists()


def test_a_change_in_another_file_of_the_slide_is_noticed(section, tmp_path, out):
    image = section.image[:1792, :2304]
    formats.write_mrxs(path := tmp_path / "a.mrxs", image, 0.5)
    first = tfpath.density(path, output=out)
    settings = tmp_path / "a" / "Slidedat.ini"
    settings.write_text(settings.read_text().replace("=0.5", "=1.0"))
    assert tfpath.density(path, output=out)["tissue_mm2"][0] > 3 * first["tissue_mm2"][0]


def test_a_column_from_another_resolution_stays_and_is_named(slide_path, out):
    tiles = tfpath.tile(slide_path, output=out)["tiles"].item()
    row = tfpath.density(slide_path, mpp=0.25, output=out).iloc[0]
    assert row["tiles"] == tiles
    assert "From an earlier run with another --mpp, --roi or --icc: tile." in row["message"]


def test_a_full_disk_stops_the_run_and_spoils_no_file(slide_path, out):
    tfpath.density(slide_path, output=out)
    before = (out / "section" / "tissue.png").read_bytes()
    code = (
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (20_000,) * 2); import tfpath.__main__"
    )
    result = python_without_tensorflow(
        f"{code} as m; m.main()", "density", slide_path, "--mpp", 1, "-o", out
    )
    assert (result.returncode, "Free some space" in result.stderr) == (2, True)
    assert (out / "section" / "tissue.png").read_bytes() == before
    assert read_rows(out / "results.csv")[0]["status"] == "failed"
    assert not list(out.rglob(".tfpath-*"))


def test_an_output_that_cannot_be_a_folder_is_refused(slide_path):
    for output in (slide_path, slide_path / "out"):
        with pytest.raises(tfpath.OutputError, match="cannot be written"):
            tfpath.density(slide_path, output=output)


def test_an_edited_record_cannot_have_a_users_file_deleted(slide_path, out):
    tfpath.density(slide_path, output=out)
    record = out / "section" / "result.json"
    record.write_text(record.read_text().replace('"overview.jpg",', '"../../slides", "..",', 1))
    assert tfpath.density(slide_path, mpp=1, output=out)["status"].item() == "ok"
    assert slide_path.exists()


def test_memory_is_flat_over_200_slides(section, tmp_path):
    class Weighed(DensityTask):
        def run(self, job):
            return Outcome(values={"rss": psutil.Process().memory_info().rss})

    for index in range(200):
        save_picture(tmp_path / f"{index:03d}.jpg", section.image[600 + index :, 800:][:300, :300])
    rss = run_tasks(tmp_path, [Weighed()], workers=1)["rss"].dropna()
    assert len(rss) > 190
    assert rss[-20:].median() - rss[20:40].median() < 10 << 20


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


def test_an_interrupted_run_is_finished_by_the_next(slide_path, out):
    with pytest.raises(KeyboardInterrupt):
        run_tasks(slide_path, [Faulty(raising(KeyboardInterrupt()))], output=out)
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


@pytest.mark.parametrize(
    "name", ["=cmd()", "..", "index.html", "007", "Total", "#1", "a" * 251, 'é;"x",y']
)
def test_any_slide_name_stays_text_and_inside_the_folder(slide_path, out, name):
    tfpath.density(slide_path.rename(slide_path.with_name(f"{name}.svs")), output=out)
    assert read_table(out / "results.csv", ["slide"]).values("slide") == [name]
    assert not read_rows(out / "results.csv")[0]["slide"].startswith("=")
    assert sorted(path.name for path in out.parent.iterdir()) == ["out", "slides"]


def test_a_name_that_is_not_utf8_is_spelt_out(slide_path, out):
    slide_path.rename(slide_path.with_name(os.fsdecode(b"caf\xe9.svs")))
    tfpath.density(slide_path.parent, output=out)
    assert [(r["slide"], r["status"]) for r in read_rows(out / "results.csv")] == [
        (r"caf\xe9", "ok")
    ]


def test_labels_add_the_patient(slide_path, tmp_path):
    (tmp_path / "labels.csv").write_text("slide_id,case_id\nsection.svs,007\n")
    assert tfpath.density(slide_path, labels=tmp_path / "labels.csv")["patient"].item() == "007"


@pytest.mark.parametrize("obstacle", ["mpp", "roi"])
def test_files_of_a_task_that_can_no_longer_run_are_named_until_replaced(slide_path, out, obstacle):
    glass = slide_path.with_name("glass.geojson")
    glass.write_text('{"type": "Polygon", "coordinates": [[[0, 0], [60, 0], [0, 60], [0, 0]]]}')
    tfpath.tile(slide_path, output=out)
    row = tfpath.tile(slide_path, output=out, **{obstacle: {"mpp": 4, "roi": glass}[obstacle]})
    assert "tiles" not in row and (out / "section" / "tiles.csv").exists()
    assert "Left from an earlier run: tiles.csv." in row["message"].item()
    assert not tfpath.tile(slide_path, output=out)["message"].item()
