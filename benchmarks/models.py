"""Untrained bundles of every task, which cost as much to run as trained ones."""

import hashlib
from pathlib import Path

import numpy as np

import tfpath
from benchmarks.measure import WORK
from tfpath.bundle import Manifest
from tfpath.bundle.checks import finish
from tfpath.cohort.tables import write_table
from tfpath.files import atomic_folder
from tfpath.stats.cell_graphs import PAPER_FEATURES
from tfpath.workflows.bundles import STARTER_FOLDER

FOLDER = WORK / "models"
TASKS = ("grade", "density", "tumor", "spatial")


def _grade(path: Path) -> None:
    model = tfpath.models.build("acmil", feature_dim=512, num_classes=3)
    tfpath.save_bundle(model, path, task="grade", encoder="resnet18", tile_mpp=0.5)


def _density(path: Path) -> None:
    tfpath.save_bundle(tfpath.models.build("mobilenet-1"), path, task="density")


def _tumor(path: Path) -> None:
    """It takes all tissue for tumour, so that nuclei are sought everywhere."""
    from tfpath.convert.export import count_parameters
    from tfpath.convert.pictures import export_pictures

    model = tfpath.models.build("mobilenet")
    model.layers[-1].bias.assign([-50, 50])
    manifest = Manifest(
        task="tumor",
        arch="mobilenet",
        parameters=count_parameters(model),
        tile_size=192,
        mpp=1.0,
        stain=tfpath.StainTarget.of("macenko"),
        calibration={"turns": 4},
        licence="",
    )
    with atomic_folder(path) as folder:
        tiles = np.zeros((1, 192, 192, 3), np.uint8)
        export_pictures(model, lambda of: {"probabilities": model(of)}, tiles, manifest, folder)
        finish(folder, manifest)


def _spatial(path: Path) -> None:
    nuclei, tumor = (
        hashlib.sha256((of / "model.tflite").read_bytes()).hexdigest()[:8]
        for of in (STARTER_FOLDER, FOLDER / "tumor")
    )
    made_with = f"nuclei model {nuclei}; all nuclei; tumour model {tumor}"
    rows = [
        dict(zip(PAPER_FEATURES, values, strict=True))
        | {"patient": index, "grade": 2 + index % 2, "made_with": made_with}
        for index, values in enumerate(np.random.default_rng(0).random((40, len(PAPER_FEATURES))))
    ]
    write_table(table := FOLDER / "spatial.csv", rows, list(rows[0]))
    tfpath.train_spatial(table, output=path, arch="lr", candidates=2, draws=1)


def bundles() -> list[Path]:
    for task, write in zip(TASKS, (_grade, _density, _tumor, _spatial), strict=True):
        if not (FOLDER / task).exists():
            write(FOLDER / task)
    return [FOLDER / task for task in TASKS]
