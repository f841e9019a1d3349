import csv
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import filelock
import numpy as np
import tifffile

from tfpath.extras import TRAIN_MODULES
from tfpath.slides.synthetic import CYTOPLASM_RGB, NUCLEUS_RGB

OPEN_ENCODERS = ("resnet18", "resnet50", "mobilenetv2", "dinov2-small")
CLI = [sys.executable, "-m", "tfpath"]


def lacking(modules):
    return {
        "PYTHONPATH": str(Path(__file__).parent / "lacking"),
        "HIDDEN_MODULES": " ".join(modules),
    }


def python_without_tensorflow(code, *arguments, hidden=(), env=os.environ, **options):
    env = env | lacking([*TRAIN_MODULES, *hidden])
    command = [sys.executable, "-c", f"import sys\n{code}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, env=env, **options)


def cli(*arguments, **options):
    """Run the command line as the base install would."""
    return python_without_tensorflow("from tfpath.cli import main; main()", *arguments, **options)


def capped(*arguments):
    """Run the command line with a minute of CPU time and 2 GB of data for each process."""
    limits = "r.setrlimit(r.RLIMIT_DATA, (2 << 30,) * 2); r.setrlimit(r.RLIMIT_CPU, (60, 60))"
    code = f"import resource as r; {limits}; from tfpath.cli import main; main()"
    few_threads = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves memory.
    result = python_without_tensorflow(code, *arguments, env=few_threads)
    assert "Traceback" not in result.stderr
    return result


def heed_ctrl_c():
    """A process that is started from a background job inherits a deaf ear."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_until(holds, limit_s=120):
    deadline_s = time.monotonic() + limit_s
    while not holds():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def assert_builtin(path):
    from ai_edge_litert import schema_py_generated as schema

    model = schema.Model.GetRootAs(path.read_bytes())
    custom = [model.OperatorCodes(at).CustomCode() for at in range(model.OperatorCodesLength())]
    assert custom and not any(custom)


def run_example(name, *arguments, tensorflow=False):
    """Run a script of export/ where tfpath cannot be imported."""
    hidden = ["tfpath", "cv2"] + ([] if tensorflow else ["tensorflow"])
    command = [sys.executable, Path(__file__).parents[1] / "export" / name, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | lacking(hidden))


def made_once(tmp_path_factory, name, make):
    """Return a folder that the first of pytest's processes to ask for it fills."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / name
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            make(folder)
    return folder


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def difference(first, second):
    """Mean absolute difference, in grey levels."""
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


def corrupt_tiles(path, indices, part=slice(None)):
    """Zero some stored tiles of a TIFF's first level, or a part of each."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0]
        spans = [(page.dataoffsets[index], page.databytecounts[index]) for index in indices]
    with path.open("r+b") as file:
        for offset, count in spans:
            file.seek(offset + range(count)[part].start)
            file.write(bytes(len(range(count)[part])))


def draw_nuclei(side_px, spacing_px=22, seed=0):
    """Return separate nuclei on a shaken grid, as at 0.5 µm/px, and their label image."""
    rng, labels = np.random.default_rng(seed), np.zeros((side_px, side_px), np.uint16)
    steps = np.arange(spacing_px / 2, side_px - spacing_px / 2, spacing_px)
    for label, centre in enumerate(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2), 1):
        centre += spacing_px * rng.uniform(-0.1, 0.1, 2)
        axes = spacing_px * rng.uniform(0.5, 0.7, 2)
        cv2.ellipse(labels, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), label, -1)
    image = np.where(labels[..., None], NUCLEUS_RGB, np.add(CYTOPLASM_RGB, 35))
    grain = rng.normal(0, 12, (side_px, side_px, 1))
    return cv2.GaussianBlur(np.clip(image + grain, 0, 255).astype(np.uint8), (3, 3), 0), labels
