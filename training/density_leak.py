"""How much augmenting before the split inflates the default density model's test score.

Usage: python -m training.density_leak SECTIONS LABELS
Any split column is ignored, so that the order of splitting and augmenting is all that differs.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import tfpath
from tfpath.cohort.splits import split_by_patient
from tfpath.data.section_dataset import VIEWS
from tfpath.parallel import worker_count
from tfpath.settings import DEFAULT_DENSITY_ARCH as ARCH
from tfpath.settings import SECTION_PX
from tfpath.stats.classification import score
from tfpath.train.classifier import Part, fit_classifier
from tfpath.train.cohort import PARTS
from tfpath.train.density.features import FrozenBase
from tfpath.train.density.settings import DensitySettings
from tfpath.workflows.density import HELD_OUT_SHARE
from tfpath.workflows.options import Setup
from tfpath.workflows.sections import find_labelled, read_sections


def held_out_f1(features: np.ndarray, labels: np.ndarray, splits: np.ndarray, work: Path) -> float:
    """Each argument has a row for each view of each section."""
    classes, indices = np.unique(labels, return_inverse=True)
    train, val, test = (Part(features[splits == of], indices[splits == of]) for of in PARTS)
    keras.utils.set_random_seed(0)
    head = tfpath.models.build(ARCH, num_classes=len(classes), pretrained=False).get_layer("head")
    schedule = DensitySettings(passes=1).schedule(ARCH)  # The rows are the eight passes.
    fit_classifier(head, lambda rows, *_: train.images[rows], train.labels, val, schedule, work)
    return score(test.labels, head(test.images).numpy(), classes.tolist())["f1"]


def main(sections: str, table: str, work: Path) -> None:
    paths, rows, _ = find_labelled(sections, table, None, None, ())
    images = read_sections({name: paths[name] for name in rows}, SECTION_PX, Setup({}))
    rows = {name: dataclasses.replace(rows[name], split=None) for name in images}
    base = FrozenBase(tfpath.models.build(ARCH).get_layer("base"), False, work, worker_count(None))
    features = np.concatenate(base.features(np.stack(list(images.values())), VIEWS))
    labels = np.repeat([row.label for row in rows.values()], VIEWS)
    by_patient = np.repeat(list(split_by_patient(rows, 0, HELD_OUT_SHARE).values()), VIEWS)
    for name, splits in {
        "Split by patient, then augmented": by_patient,
        "Augmented, then split": np.random.default_rng(0).permutation(by_patient),
    }.items():
        print(f"{name}: macro F1 {held_out_f1(features, labels, splits, work / name):.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:3], Path(folder))
