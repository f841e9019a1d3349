"""Dividing patients, never slides, between training, validation and test."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from tfpath.cohort.labels import SlideLabel, class_order
from tfpath.errors import TableError
from tfpath.progress import listing

HELD_OUT_SHARE = 0.2


def split_by_patient(slides: Mapping[str, SlideLabel], seed: int) -> dict[str, str]:
    """Give each slide `train`, `val` or `test`: 60/20/20 within each class, or as the table says.

    Validation patients are drawn from `train` if the table names none.
    """
    if unnamed := [name for name, row in slides.items() if not row.patient]:
        raise TableError(f"The label table gives no patient for {listing(unnamed)}. Fill those in.")
    split_of = _stated_splits(slides)
    to_draw = (
        [part for part in ("val",) if part not in split_of.values()]
        if split_of
        else ["test", "val"]
    )
    rng = np.random.default_rng(seed)
    free = {
        name: row for name, row in slides.items() if split_of.get(row.patient, "train") == "train"
    }
    by_class = _patients_by_class(free)
    classes = sorted({str(row.label) for row in slides.values()}, key=class_order)
    if any(len(by_class[label]) <= len(to_draw) for label in classes):
        needed = f"at least {len(to_draw) + 1}{' in the training set' if split_of else ''}"
        if not any(row.label for row in slides.values()):
            raise TableError(f"Too few patients to split: there must be {needed}.")
        counts = ", ".join(f"{len(by_class[label])} of class {label}" for label in classes)
        raise TableError(
            f"Too few patients to split: {counts}. Each class needs {needed}. Add patients, or "
            "drop the class."
        )
    for label in classes:
        patients = rng.permutation(by_class[label]).tolist()
        count = max(round(HELD_OUT_SHARE * len(patients)), 1)
        for index, part in enumerate(to_draw):
            split_of |= dict.fromkeys(patients[index * count : (index + 1) * count], part)
    return {name: split_of.get(row.patient, "train") for name, row in slides.items()}


def _stated_splits(slides: Mapping[str, SlideLabel]) -> dict[str, str]:
    stated: dict[str, set[str]] = defaultdict(set)
    for row in slides.values():
        if row.split:
            stated[row.patient].add(row.split)
    if leaking := [patient for patient, parts in stated.items() if len(parts) > 1]:
        raise TableError(
            f"The split column puts these patients in two sets: {listing(leaking)}. That inflates "
            "the test score. Keep each patient in one set, or remove the column."
        )
    if stated and (blank := [name for name, row in slides.items() if row.patient not in stated]):
        raise TableError(f"The split column is blank for {listing(blank)}. Use train, val or test.")
    return {patient: parts.pop() for patient, parts in stated.items()}


def _patients_by_class(slides: Mapping[str, SlideLabel]) -> dict[str, list[str]]:
    """Group patients, in an order that the table's does not affect, by their rarest class."""
    frequency = Counter(str(row.label) for row in slides.values())
    labels: dict[str, set[str]] = defaultdict(set)
    for row in slides.values():
        labels[row.patient].add(str(row.label))
    by_class: dict[str, list[str]] = defaultdict(list)
    for patient in sorted(labels):
        by_class[min(labels[patient], key=lambda label: (frequency[label], label))].append(patient)
    return by_class
