"""Ids and classes, however people spell them."""

import re
import unicodedata

from tfpath.cohort.tables import MISSING, header_key

TCGA_PATIENT = re.compile(r"TCGA-\w{2}-\w{4}", re.IGNORECASE)
TUMOR = re.compile(
    r"tumou?r|malignan|neoplas|cancer|carcinoma|invasive|^(positive|pos|yes|1)$", re.I
)
NEGATED = re.compile(r"(?<![a-z])(non|not?(?![a-z])|free|negative)|^no|stroma|lymphocyte", re.I)
GRADE = re.compile(r"(?:g|grade)?[\s_-]*(\d|i{1,3}|iv)", re.IGNORECASE)
NUMBERED_CLASS = re.compile(r"(?:density|class|density[\s_-]*class)[\s_-]*(\d)", re.IGNORECASE)
ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0+|(?:[.,]0+)?[eE]\+0+)")


def tcga_patient(slide: str) -> str | None:
    match = TCGA_PATIENT.match(slide)
    return match[0].upper() if match else None


def names_tumor(name: str) -> bool:
    return bool(TUMOR.search(name)) and not NEGATED.search(name)


def class_order(label: str) -> tuple[float, str]:
    """Sort numbers by value, before words."""
    return (int(label) if label.isdecimal() else float("inf")), label


def comparable(name: str) -> str:
    # macOS stores accents in file names decomposed, and tables hold them composed.
    return unicodedata.normalize("NFC", name).casefold()


def one_spelling(values: list[str]) -> list[str]:
    """Spell values that differ only in letter case as the first of them is spelt."""
    first: dict[str, str] = {}
    return [first.setdefault(comparable(value), value) for value in values]


def class_name(text: str, column: str) -> str | None:
    text = unicodedata.normalize("NFKC", text)  # Full-width digits are digits.
    if MISSING.fullmatch(text):
        return None
    if whole := WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    if numbered := NUMBERED_CLASS.fullmatch(text):
        return numbered[1]
    if "grade" in header_key(column) and (grade := GRADE.fullmatch(text)):
        return ROMAN.get(grade[1].lower(), grade[1])
    return text
