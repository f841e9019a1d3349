"""Rebuild the starter nuclei model from MoNuSeg and CoNSeP. Run it again to resume.

Usage: python -m training.nuclei_starter DATA WORK {train,score,ship}
DATA holds monuseg/ and consep/{train,test}/, each with images/ and instances/; CoNSeP also has
classes/. `train` fits on the training images alone; `score` scores that model on the held-out
ones; `ship` fine-tunes it on all of MoNuSeg and puts that in the package, with both runs' scores.
"""

import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

import tfpath
from tfpath.bundle.checks import finish
from tfpath.bundle.manifest import KERAS_FILE, MODEL_FILE, PREDICTIONS_FILE, SAVED_MODEL_FOLDER
from tfpath.cohort.tables import read_table, write_table
from tfpath.report.content import Grid
from tfpath.stats.segmentation import mean_scores, score_instances
from tfpath.tasks.nuclei.scoring import score_table
from tfpath.train.nuclei.report import write_nuclei_card
from tfpath.workflows.bundles import STARTER_FOLDER

CONFIG = Path(__file__).with_suffix(".toml")
MPP = 0.25
FINE_TUNING_EPOCHS = 10
# CoNSeP's fibroblasts, muscle and endothelium are one class.
CLASSES = ["other", "inflammatory", "normal epithelial", "malignant epithelial", *["spindle"] * 3]


def images(folder: Path) -> list[Path]:
    return sorted((folder / "images").iterdir())


def fit(
    data: Path, output: Path, val: list[Path], test: list[Path], **options: object
) -> tfpath.Bundle:
    if not output.exists():
        rows = [
            {"slide": path.name, "split": "val" if path in val else "train"}
            for path in [*images(data / "monuseg"), *images(data / "consep" / "train")]
            if path not in test
        ]
        write_table(labels := output.with_suffix(".csv"), rows, ["slide", "split"])
        tfpath.train_nuclei(
            [data / "monuseg", data / "consep"],
            labels=labels,
            patient="slide",
            classes=CLASSES,
            mpp=MPP,
            config=CONFIG,
            output=output,
            **options,
        )
    return tfpath.load(output)


def train(data: Path, work: Path) -> tfpath.Bundle:
    """Of MoNuSeg's images by name, numbers 1, 6, 11 ... are held out, and 2, 7, 12 ... validate."""
    monuseg = images(data / "monuseg")
    return fit(data, work / "scored", val=monuseg[1::5], test=monuseg[::5])


def consep_scores(model: tfpath.Bundle, data: Path) -> dict[str, dict]:
    scores = tfpath.evaluate(model, data / "consep" / "test", mpp=MPP, classes=CLASSES)
    by_class = {f"CoNSeP: {name}": of for name, of in scores["per_class"].items()}
    return {"CoNSeP, 14 test images": scores} | by_class


def show(table: Grid) -> Grid:
    for row in [table.header, *table.rows]:
        print(*row, sep=" | ")
    return table


def score(data: Path, work: Path) -> None:
    model, held_out = train(data, work), images(data / "monuseg")[::5]
    tfpath.nuclei(held_out, model=model, mpp=MPP, masks=True, output=work / "test")
    per_image = []
    for path in held_out:
        folder = work / "test" / path.stem
        truth, found = (
            cv2.imread(str(file), cv2.IMREAD_UNCHANGED)
            for file in (
                data / "monuseg" / "instances" / f"{path.stem}.png",
                folder / "instances.png",
            )
        )
        scores = np.array(read_table(folder / "nuclei.csv", ["score"]).values("score"), float)
        per_image.append(score_instances(truth, found, scores))
        print(f"{path.stem}: AJI {per_image[-1]['aji']:.3f}")
    rows = {
        "MoNuSeg, 6 validation images": model.manifest.metrics["validation"],
        "MoNuSeg, 6 test images": mean_scores(per_image),
    }
    (work / "scores.json").write_text(json.dumps(rows, indent=1))
    show(score_table("", rows))


def ship(data: Path, work: Path) -> None:
    scored = train(data, work)
    model = fit(
        data,
        work / "shipped",
        val=images(data / "consep" / "train")[-1:],  # It chooses nothing.
        test=[],
        init=scored,
        epochs=FINE_TUNING_EPOCHS,
        seed=1,
        **scored.manifest.calibration,
    )
    shutil.rmtree(STARTER_FOLDER, ignore_errors=True)
    STARTER_FOLDER.mkdir()
    for name in (MODEL_FILE, KERAS_FILE, PREDICTIONS_FILE):
        shutil.copy(model.path / name, STARTER_FOLDER)
    shutil.copytree(model.path / SAVED_MODEL_FOLDER, STARTER_FOLDER / SAVED_MODEL_FOLDER)
    runs = {
        "The first run, on 18 MoNuSeg images": json.loads((work / "scores.json").read_text()),
        "These weights: that run, fine-tuned on all 30": consep_scores(model, data),
    }
    tables = [show(score_table(caption, rows)) for caption, rows in runs.items()]
    write_nuclei_card(STARTER_FOLDER / "README.md", model.manifest, tables)
    finish(STARTER_FOLDER, model.manifest)


if __name__ == "__main__":
    {"train": train, "score": score, "ship": ship}[sys.argv[3]](*map(Path, sys.argv[1:3]))
