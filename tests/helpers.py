import csv
import os
import subprocess
import sys

import cv2
import filelock
import numpy as np
import tifffile

from tfpath.slides.synthetic import CYTOPLASM_RGB, NUCLEUS_RGB
from tfpath.workflows.extras import TRAIN_MODULES

OPEN_ENCODERS = ("resnet18", "resnet50", "mobilenetv2", "dinov2-small")
# A module that is None in sys.modules can be neither found nor imported.
BLOCK_TRAIN_EXTRA = f"import sys; sys.modules.update(dict.fromkeys({TRAIN_MODULES}))\n"


def python_without_tensorflow(code, *arguments, **options):
    command = [sys.executable, "-c", BLOCK_TRAIN_EXTRA + code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def cli(*arguments, **options):
    """Run the command line as the base install would."""
    return python_without_tensorflow("from tfpath.cli import main; main()", *arguments, **options)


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


def corrupt_tiles(path, indices):
    """Zero some stored tiles of a TIFF's first level."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0]
        spans = [(page.dataoffsets[index], page.databytecounts[index]) for index in indices]
    with path.open("r+b") as file:
        for offset, count in spans:
            file.seek(offset)
            file.write(bytes(count))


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
