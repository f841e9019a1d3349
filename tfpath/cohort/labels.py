"""What a label table says about each slide."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from tfpath.cohort.tables import Table, header_key, read_table
from tfpath.errors import TableError
from tfpath.files import strip_suffix
from tfpath.settings import FEATURE_SUFFIXES, SLIDE_SUFFIXES

SLIDE_COLUMNS = ("slide", "slide_id", "slide_name", "file", "filename", "image", "image_id")
PATIENT_COLUMNS = ("patient", "patient_id", "case", "case_id", "subject", "subject_id")
TCGA_PATIENT = re.compile(r"TCGA-\w{2}-\w{4}", re.IGNORECASE)
MISSING = re.compile(
    r"|#?n/?a|nan|null|unknown|missing|[-–—?.]|\[.*\]|not (available|reported)|(g|grade\s*)x",
    re.IGNORECASE,
)
GRADE = re.compile(r"(?:g|grade)?[\s_-]*(\d|i{1,3}|iv)", re.IGNORECASE)
ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0+|(?:[.,]0+)?[eE]\+0+)")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class SlideLabel:
    patient: str
    label: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class Labels:
    by_slide: dict[str, SlideLabel]
    rows_without_file: list[str]


def read_labels(
    path: Path,
    slides: Collection[str],
    *,
    patient: str | None = None,
    target: str | None = None,
    splits: bool = False,
) -> Labels:
    """Match a table's rows to slide names. A `target` adds classes, and it or `splits` sets."""
    table = read_table(path, SLIDE_COLUMNS)
    ids = table.values(str(table.find(SLIDE_COLUMNS, "the slide")))
    if not ids:
        raise TableError(f"{path}: has a header, but no rows.")
    known = {_comparable(name): name for name in slides}
    names = [
        known.get(_comparable(id_)) or known.get(_comparable(_without_suffix(id_))) for id_ in ids
    ]
    if not any(names):
        raise TableError(
            f"{path}: none of its slides, such as '{ids[0]}', matches a file, such as "
            f"'{next(iter(slides))}'. A slide's id is its file name, with or without the suffix."
        )
    patients = _patients(
        table, [name or id_ for name, id_ in zip(names, ids, strict=True)], patient
    )
    classes = _classes(table, target) if target else [None] * len(ids)
    parts = _splits(table) if target or splits else [None] * len(ids)

    by_slide: dict[str, SlideLabel] = {}
    for name, row in zip(
        names, map(SlideLabel, patients, classes, parts, strict=True), strict=True
    ):
        if name is not None and by_slide.setdefault(name, row) != row:
            raise TableError(f"{path}: the rows for slide '{name}' disagree. Keep one of them.")
    return Labels(by_slide, [id_ for id_, name in zip(ids, names, strict=True) if name is None])


def tcga_patient(slide: str) -> str | None:
    match = TCGA_PATIENT.match(slide)
    return match[0].upper() if match else None


def class_order(label: str) -> tuple[float, str]:
    """Sort numbers by value, before words."""
    return (int(label) if label.isdecimal() else float("inf")), label


def _comparable(name: str) -> str:
    # macOS stores accents in file names decomposed, and tables hold them composed.
    return unicodedata.normalize("NFC", name).casefold()


def _without_suffix(slide_id: str) -> str:
    # Windows' path rules accept both kinds of slash.
    return strip_suffix(PureWindowsPath(slide_id).name, SLIDE_SUFFIXES + FEATURE_SUFFIXES)


def _patients(table: Table, slides: list[str], chosen: str | None) -> list[str]:
    if chosen == "slide":
        return slides
    column = (
        table.require(chosen, "--patient") if chosen else table.find(PATIENT_COLUMNS, "the patient")
    )
    if column is not None:
        stated = _one_spelling(table.values(column))
        return [
            value or tcga_patient(slide) or "" for value, slide in zip(stated, slides, strict=True)
        ]
    from_barcodes = [tcga_patient(slide) or "" for slide in slides]
    if not any(from_barcodes):
        raise TableError(
            f"{table.path}: has no patient column, and one patient's slides must not be split "
            "between training and test. Name it with --patient COLUMN, or pass --patient slide "
            "if each slide is from a different patient."
        )
    return from_barcodes


def _one_spelling(values: list[str]) -> list[str]:
    """Spell values that differ only in letter case as the first of them is spelt."""
    first: dict[str, str] = {}
    return [first.setdefault(_comparable(value), value) for value in values]


def _classes(table: Table, target: str) -> list[str | None]:
    is_grade = "grade" in header_key(target)

    def label(text: str) -> str | None:
        text = unicodedata.normalize("NFKC", text)  # Full-width digits are digits.
        if MISSING.fullmatch(text):
            return None
        if whole := WHOLE_NUMBER.fullmatch(text):
            return whole[1]
        if is_grade and (grade := GRADE.fullmatch(text)):
            return ROMAN.get(grade[1].lower(), grade[1])
        return text

    return list(map(label, _one_spelling(table.values(table.require(target, "--target")))))


def _splits(table: Table) -> list[str | None]:
    column = table.find(["split"], "the split")
    values = table.values(column) if column else [""] * len(table.rows)
    if unknown := {v for v in values if v.lower() not in SPLIT_NAMES and not MISSING.fullmatch(v)}:
        raise TableError(
            f"{table.path}: its split column holds '{min(unknown)}'. Use train, val or test."
        )
    return [SPLIT_NAMES.get(value.lower()) for value in values]
