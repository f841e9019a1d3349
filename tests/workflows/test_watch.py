import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

import tfpath
from tests import formats
from tests.helpers import CLI, read_rows, wait_until


def status(out):
    return json.loads((out / "status.json").read_bytes()) if (out / "status.json").exists() else {}


def is_idle(out, **counts):
    return ({"state": "idle", "waiting": []} | counts).items() <= status(out).items()


@contextmanager
def watching(folder, out, **options):
    stop = threading.Event()
    options = {"output": out, "tasks": "density", "settle": 0.5, "stop": stop} | options
    (thread := threading.Thread(target=tfpath.watch, args=[folder], kwargs=options)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scanner").mkdir()
    return tmp_path / "scanner"


def test_a_slow_copy_is_analysed_once_also_across_a_restart(shared_slide, folder, tmp_path):
    out, content = tmp_path / "out", shared_slide.read_bytes()
    command = [*CLI, "watch", folder, "-o", out, "--settle", "1.5", "--tasks", "focus,density"]
    with subprocess.Popen(command) as first, (folder / "a.svs").open("wb", buffering=0) as file:
        wait_until(lambda: status(out))
        # The fourth pause is longer than the settling time, as when a network stalls.
        for index, start in enumerate(range(0, len(content), step := len(content) // 6 + 1)):
            assert not (out / "a").exists()
            file.write(content[start : start + step])
            time.sleep(0 if index == 5 else 4 if index == 3 else 0.4)
        wait_until(lambda: is_idle(out, ok=1))
        first.kill()
    written = {path: path.stat().st_mtime_ns for path in (out / "a").iterdir()}
    shutil.copy(shared_slide, folder / "b.svs")
    with subprocess.Popen(command) as second:
        wait_until(lambda: is_idle(out, ok=2, failed=0))
        assert "b/report.html" in (out / "index.html").read_text()
        second.send_signal(signal.SIGTERM)
    assert (second.returncode, status(out)["state"]) == (0, "stopped")
    assert {path: path.stat().st_mtime_ns for path in (out / "a").iterdir()} == written


def test_it_waits_for_every_file_of_a_slide(section, folder, tmp_path):
    formats.write_mrxs(tmp_path / "a.mrxs", section.image[:1792, :2304], 0.5)
    with watching(folder, out := tmp_path / "out", settle=1):
        shutil.copy(tmp_path / "a.mrxs", folder)
        (folder / "a").mkdir()
        for name in ("Slidedat.ini", "Index.dat", "Data0000.dat"):
            time.sleep(1.5)
            assert not (out / "a").exists()
            shutil.copy(tmp_path / "a" / name, folder / "a")
        wait_until(lambda: is_idle(out, ok=1, failed=0))


def test_it_outlives_bad_slides_namesakes_and_a_lost_share(shared_slide, folder, tmp_path):
    (folder / "bad.svs").write_text("no slide")
    shutil.copy(shared_slide, folder / "a.svs")
    with watching(folder, out := tmp_path / "out"):
        wait_until(lambda: is_idle(out, ok=1, failed=1))
        with pytest.raises(tfpath.UsageError, match="another run"):
            tfpath.density(shared_slide, output=out)
        folder.rename(tmp_path / "away")
        wait_until(lambda: status(out)["state"] == "blocked")
        (tmp_path / "away").rename(folder)
        (folder / "a.tif").write_bytes(shared_slide.read_bytes() + b"\0")
        shutil.copy(shared_slide, folder / "bad.svs")
        wait_until(lambda: is_idle(out, ok=2, failed=0) and status(out)["problems"])
    assert "same slide name" in status(out)["problems"][0]
    assert [row["slide"] for row in read_rows(out / "results.csv")] == ["a", "bad"]
