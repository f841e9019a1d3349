import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.helpers import CLI, heed_ctrl_c, read_rows, wait_until
from tfpath.progress import pulse
from tfpath.workers import Lost, map_isolated


def test_a_crash_or_a_hang_costs_one_item_and_slow_work_is_no_hang():
    def work(item):
        if item == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        for _ in range({"hang": 600, "slow": 60}.get(item, 0)):
            time.sleep(0.1)
            if item == "slow":
                pulse()
        return item.upper()

    found = dict(map_isolated(work, ["a", "hang", "slow", "b"], 3, timeout_s=4))
    found |= map_isolated(work, ["crash", "b"], 1)
    assert [found[item] for item in ("a", "slow", "b")] == ["A", "SLOW", "B"]
    assert isinstance(found["crash"], Lost) and "SIGSEGV" in found["crash"].cause
    assert "no progress for 4 s" in found["hang"].cause


def test_a_kept_worker_follows_the_working_folder_and_may_die_while_idle(tmp_path, monkeypatch):
    ((_, pid),) = map_isolated(lambda _: os.getpid(), [0], 1)
    monkeypatch.chdir(tmp_path)
    assert list(map_isolated(os.path.abspath, ["a"], 1)) == [("a", str(tmp_path / "a"))]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not psutil.pid_exists(pid))
    assert list(map_isolated(str.upper, "a", 1)) == [("a", "A")]


def test_a_script_with_no_main_guard_runs_once(shared_slide, tmp_path):
    (script := tmp_path / "script.py").write_text(
        f"import tfpath\nprint('start')\nprint(tfpath.density({str(shared_slide)!r}).status[0])"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["start", "ok"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_frees_its_folder(shared_slide, tmp_path, stop):
    (slides := tmp_path / "slides").mkdir()
    for index in range(40):
        (slides / f"{index}.svs").write_bytes(shared_slide.read_bytes())
    command = [*CLI, "analyze", slides, "-o", out := tmp_path / "out"]
    with psutil.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed_ctrl_c
    ) as run:
        wait_until(lambda: any(out.glob("*/report.html")))
        refused = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (refused.returncode, "another run" in refused.stderr) == (2, True)
        family = [run, *run.children(recursive=True)]
        # A terminal sends Ctrl-C to every process of its job.
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
        errors = run.communicate(timeout=15)[1]
    wait_until(lambda: not any(of.is_running() and of.status() != "zombie" for of in family), 10)
    assert len(family) > 1 and "Traceback" not in errors
    subprocess.run([*CLI, "density", slides / "0.svs", "-o", out], check=True)
    assert read_rows(out / "results.csv")[0]["status"] == "ok"
