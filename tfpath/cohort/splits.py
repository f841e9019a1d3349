"""Dividing patients, never slides, between training, validation and test."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import class_order
from tfpath.errors import TableError
from tfpath.progress import listing

HELD_OUT_SHARE = 0.2
# One of these, from the 80 % that are not test patients, is another 20 %.
LONE_MEMBER_FOLDS = 4


class Round(NamedTuple):
    """The slides that one model is fitted on, and those that it is judged on."""

    train: list[str]
    val: list[str]


class Trial(NamedTuple):
    """One round for each member of an ensemble, and slides that none of them sees."""

    rounds: list[Round]
    test: list[str]


def plan_trials(
    slides: Mapping[str, SlideLabel], *, members: int, folds: int | None, seed: int
) -> list[Trial]:
    """Return a trial for each of `folds`, if any, and last that of the model to keep.

    Members take turns to leave patients out for validation, unless the table names those.
    """
    split = split_by_patient(slides, seed)
    stated = {row.split for row in slides.values()}
    test = [name for name in sorted(slides) if split[name] == "test"]
    if folds and "test" not in stated:
        test = []

    def without(left_out: list[str]) -> dict[str, SlideLabel]:
        return {name: slides[name] for name in sorted(slides.keys() - {*left_out, *test})}

    def trial(left_out: list[str]) -> Trial:
        rest = without(left_out)
        if "val" in stated and not folds:
            parts = [[name for name in rest if split[name] == "val"]] * members
        else:
            parts = _deal(rest, members if members > 1 else LONE_MEMBER_FOLDS, seed)[:members]
        return Trial([Round(sorted(rest.keys() - set(val)), val) for val in parts], left_out)

    if not folds:
        return [trial(test)]
    _require_patients(without([]), slides, folds, f" for {folds} folds")
    return [*map(trial, _deal(without([]), folds, seed)), trial(test)]


def split_by_patient(
    slides: Mapping[str, SlideLabel],
    seed: int,
    held_out_share: float = HELD_OUT_SHARE,
    *,
    validate: bool = True,
) -> dict[str, str]:
    """Give each slide `train`, `val` or `test`: within each class, or as the table says.

    Validation patients are drawn from `train` if the table names none, unless `validate` is off.
    """
    if unnamed := [name for name, row in slides.items() if not row.patient]:
        raise TableError(f"The label table gives no patient for {listing(unnamed)}. Fill those in.")
    split_of = _stated_splits(slides)
    to_draw = (
        [part for part in ("val",) if part not in split_of.values()]
        if split_of
        else ["test", "val"]
    )
    to_draw = [part for part in to_draw if validate or part != "val"]
    rng = np.random.default_rng(seed)
    free = {
        name: row for name, row in slides.items() if split_of.get(row.patient, "train") == "train"
    }
    least = len(to_draw) + 1
    _require_patients(free, slides, least, " in the training set" if split_of else "")
    by_class = _patients_by_class(free)
    groups = [by_class[label] for label in sorted(by_class, key=class_order)]
    # A common class may be the rarest of only a few patients, if each has slides of several.
    rest = [patient for group in groups if len(group) < least for patient in group]
    for group in (group for group in [*groups, rest] if len(group) >= least):
        patients = rng.permutation(group).tolist()
        count = max(round(held_out_share * len(patients)), 1)
        for index, part in enumerate(to_draw):
            split_of |= dict.fromkeys(patients[index * count : (index + 1) * count], part)
    split = {name: split_of.get(row.patient, "train") for name, row in slides.items()}
    _require_patients(
        {n: row for n, row in slides.items() if split[n] == "train"},
        slides,
        1,
        " left for training",
    )
    return split


def _deal(slides: Mapping[str, SlideLabel], folds: int, seed: int) -> list[list[str]]:
    """Deal each class's patients in turn, so that folds differ by at most one of a class."""
    rng, by_class = np.random.default_rng(seed), _patients_by_class(slides)
    order = [each for label in sorted(by_class) for each in rng.permutation(by_class[label])]
    fold_of = {str(patient): index % folds for index, patient in enumerate(order)}
    return [
        [name for name, row in slides.items() if fold_of[row.patient] == fold]
        for fold in range(folds)
    ]


def _require_patients(
    usable: Mapping[str, SlideLabel], slides: Mapping[str, SlideLabel], least: int, where: str
) -> None:
    classes = sorted({str(row.label) for row in slides.values()}, key=class_order)
    pairs = {(str(row.label), row.patient) for row in usable.values()}
    counts = dict.fromkeys(classes, 0) | Counter(label for label, _ in pairs)
    if min(counts.values()) >= least:
        return
    if not any(row.label for row in slides.values()):
        raise TableError(f"Too few patients to split: there must be at least {least}{where}.")
    found = ", ".join(f"{count} of class {label}" for label, count in counts.items())
    raise TableError(
        f"Too few patients to split: {found}. Each class needs at least {least}{where}. Add "
        "patients, or drop the class."
    )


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
