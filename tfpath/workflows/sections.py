"""Finding and reading sections that have a density class: in a table, or a folder per class."""

import dataclasses
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tfpath.cohort.labels import SLIDE_COLUMNS, SPLIT_NAMES, SlideLabel
from tfpath.cohort.names import class_name, one_spelling, tcga_patient
from tfpath.cohort.tables import Table, read_table
from tfpath.errors import SlideError, UsageError
from tfpath.files import PathLike, Paths, as_paths
from tfpath.progress import listing, say
from tfpath.slides.discovery import check_distinct, find_slides, slide_name
from tfpath.slides.resolution import number
from tfpath.slides.section import read_section_file
from tfpath.slides.source import Rgb
from tfpath.tasks.density import density_class
from tfpath.workers import read_each
from tfpath.workflows.inputs import Names, labelled, stated_rows
from tfpath.workflows.options import Setup

TARGETS = ("density_class", "density", "class", "label")


class Labelled(NamedTuple):
    """By slide name. `measured` says that the classes are tfpath's own measurements."""

    paths: dict[str, Path]
    rows: dict[str, SlideLabel]
    measured: bool = False


def find_labelled(
    data: Paths, labels: PathLike | None, patient: str | None, target: str | None, where: Names
) -> Labelled:
    """A table without classes only adds patients and splits to a folder per class."""
    table = (
        None
        if labels is None
        else read_table(labels, SLIDE_COLUMNS, [target] if target else TARGETS)
    )
    if (
        labels
        and table
        and (column := target or next((of for of in TARGETS if table.find([of], of)), None))
    ):
        paths = _by_name(find_slides(data))
        rows = labelled(labels, paths, patient, column, where)
        return Labelled(paths, rows, _are_measured(table, column))
    if table is None and (target or where or patient not in (None, "slide")):
        raise UsageError("--target, --where and --patient COLUMN need a table: pass --labels.")
    found = _in_class_folders(data)
    if loose := [path.name for path, row in found.items() if not row.label]:
        raise UsageError(
            f"Nothing gives the class of {listing(loose, 3)}. Use a folder per class, or give "
            "--labels a table with a density_class column."
        )
    if table:
        paths = _by_name(list(found))
        stated = stated_rows(labels, paths, patient, where) or {}
        rows = {
            name: dataclasses.replace(own, patient=row.patient, split=row.split or own.split)
            for name, row in stated.items()
            for own in [found[paths[name]]]
        }
        return Labelled(paths, rows)
    return _without_table(found, patient)


def read_sections(paths: dict[str, Path], side_px: int, setup: Setup) -> dict[str, Rgb]:
    """Read each as a density model sees it, and leave out the unreadable."""
    readings = setup.readings(paths)
    files = {name: (path, side_px, readings[name]) for name, path in paths.items()}
    images = {}
    for name, image in read_each(read_section_file, files, setup.compute, "Reading sections"):
        if isinstance(image, SlideError):
            say(f"Left out: {image}")
        else:
            images[name] = image
    return {name: images[name] for name in paths if name in images}


def _by_name(paths: list[Path]) -> dict[str, Path]:
    check_distinct((slide_name(path), path) for path in paths)
    return {slide_name(path): path for path in paths}


def _in_class_folders(data: Paths) -> dict[Path, SlideLabel]:
    """The layout is [split/]class/[patient/]file."""
    found = {}
    for root in as_paths(data):
        for path in find_slides(root):
            folders = list(path.relative_to(root).parts[:-1])
            split = SPLIT_NAMES.get(folders[0].lower()) if folders else None
            label, patient, *_ = *folders[bool(split) :], "", ""
            owner = tcga_patient(slide_name(path)) or patient
            found[path] = SlideLabel(owner, class_name(label, "density") or "", split)
    patients = one_spelling([row.patient for row in found.values()])
    classes = one_spelling([str(row.label) for row in found.values()])
    return {
        path: SlideLabel(patient, label, row.split)
        for (path, row), patient, label in zip(found.items(), patients, classes, strict=True)
    }


def _without_table(found: dict[Path, SlideLabel], patient: str | None) -> Labelled:
    counts = Counter(slide_name(path).casefold() for path in found)
    named = {}
    for path, row in found.items():  # Each folder may have its own 001.jpg.
        prefix = [row.split, row.label, row.patient] * (counts[slide_name(path).casefold()] > 1)
        named[path] = "/".join(filter(None, [*prefix, slide_name(path)]))
    check_distinct((name, path) for path, name in named.items())
    rows = {name: found[path] for path, name in named.items()}
    if patient == "slide":
        rows = {name: dataclasses.replace(row, patient=name) for name, row in rows.items()}
    return Labelled({name: path for path, name in named.items()}, rows)


def _are_measured(table: Table, column: str) -> bool:
    """Tell a `results.csv`, even with a few classes corrected, by its percentages."""
    if not (percents := table.find(["density_percent"], "the measured density")):
        return False
    pairs = zip(
        table.values(percents), table.values(table.require(column, "--target")), strict=True
    )
    agreed = [
        density_class(value) == number(label)
        for text, label in pairs
        if (value := number(text)) is not None
    ]
    return table.find(["status"], "the status") is not None and 2 * sum(agreed) > len(agreed)
