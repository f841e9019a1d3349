import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

import tfpath
from tests.helpers import CLI, wait_until
from tfpath.slides.pyramid import write_image

pytest.importorskip("distributed")


def test_a_run_that_loses_a_worker_equals_a_local_one(section, tmp_path):
    (slides := tmp_path / "slides").mkdir()
    (slides / "broken.svs").write_text("no slide")
    for index in range(6):
        write_image(slides / f"{index}.svs", section.image[450:1350, 600:1800], mpp=0.5)
    found, out = tmp_path / "scheduler.json", tmp_path / "cluster"
    with ExitStack() as stack:

        def start(*arguments):
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host=127.0.0.1",
                "--no-dashboard",
            ]
            process = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(
                lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL)
            )
            return process

        start(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={found}"
        )
        wait_until(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        address = json.loads(found.read_text())["address"]
        doomed, _ = (start("worker", address, "--nthreads=1") for _ in range(2))
        command = [*CLI, "analyze", "slides", "--scheduler", address, "-o", "cluster"]
        with subprocess.Popen(command, cwd=tmp_path) as run:
            wait_until(lambda: len(list(out.glob("*/report.html"))) >= 3)
            os.killpg(doomed.pid, signal.SIGKILL)
    assert run.returncode == 1
    subprocess.run([*CLI, "analyze", "slides", "-o", "local"], cwd=tmp_path, check=False)
    assert (out / "results.csv").read_text() == (tmp_path / "local" / "results.csv").read_text()
    assert (out / "results.csv").read_text().count(",ok,") == 6


def test_a_wrong_address_is_refused(shared_slide, tmp_path):
    with pytest.raises(tfpath.UsageError, match="--scheduler"):
        tfpath.density(shared_slide, scheduler="nonsense://", output=tmp_path / "out")
    assert not (tmp_path / "out").exists()
