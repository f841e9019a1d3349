"""A column as groups of patients, or as a measurement."""

import itertools
import re
import statistics
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tfpath.cohort.follow_up import numbers_of
from tfpath.cohort.names import class_name, class_order, comparable
from tfpath.cohort.patients import Column, is_measurement
from tfpath.cohort.tables import number_in
from tfpath.errors import TableError, UsageError
from tfpath.progress import listing

MAX_GROUPS = 20
TNM = re.compile(r"y?[pc]?([TNM]) ?(\d|x|is)(?!\d)[a-z]{0,3}\d?\s*(\(.*\))?", re.IGNORECASE)
STAGE = re.compile(r"stage\s*(iv|i{1,3}|0|x)[abc]?\d?", re.IGNORECASE)


class Covariate(NamedTuple):
    """With `groups`, a patient's value is an index into them, and `reference` is the baseline's."""

    title: str
    values: dict[str, float]
    groups: list[str]
    reference: int | None = None


def with_stages_merged(column: Column) -> Column:
    """T1c becomes T1, T3 and T4 become T3/4, and Stage IIA becomes Stage II. TX is missing."""

    def merged(text: str) -> str | None:
        if match := TNM.fullmatch(text):
            group = f"{match[1].upper()}{match[2].lower()}"
            return "T3/4" if group in ("T3", "T4") else group
        return f"Stage {match[1].upper()}" if (match := STAGE.fullmatch(text)) else None

    groups = {patient: merged(text) for patient, text in column.values.items()}
    if None in groups.values():
        return column
    known = {of: group for of, group in groups.items() if group and group[-1] not in "xX"}
    return column._replace(values=known)


def covariate_of(
    column: Column, patients: Collection[str], cuts: str | None, reference: str | None
) -> Covariate:
    """`cuts` are numbers with commas between them, or "median"; a value on a cut goes below it."""
    is_measured = is_measurement(column.values.values())
    column = column._replace(
        values={of: text for of, text in column.values.items() if of in patients}
    )
    if cuts is not None:
        numbers = numbers_of(column)
        limits = _limits(cuts, numbers.values())
        names = [
            f"≤ {limits[0]:g}",
            *(f"> {a:g}, ≤ {b:g}" for a, b in itertools.pairwise(limits)),
            f"> {limits[-1]:g}",
        ]
        texts = {
            patient: names[np.searchsorted(limits, value)] for patient, value in numbers.items()
        }
        groups = [name for name in names if name in texts.values()]
    elif is_measured:
        if reference is not None:
            raise UsageError(f"'{column.title}' is a measurement. For groups, pass --split-at.")
        return Covariate(column.title, numbers_of(column), [])
    elif (
        len(groups := sorted(set((texts := column.values).values()), key=class_order)) > MAX_GROUPS
    ):
        raise TableError(
            f"'{column.title}' has {len(groups):,} groups, and at most {MAX_GROUPS} can be "
            "compared."
        )
    values = {patient: float(groups.index(text)) for patient, text in texts.items()}
    if reference is None:
        return Covariate(column.title, values, groups)
    keys = [comparable(group).replace(" ", "") for group in groups]
    wanted = (
        comparable(class_name(reference, column.title) or "").replace("<=", "≤").replace(" ", "")
    )
    if wanted not in keys:
        raise TableError(
            f"'{column.title}' has no group '{reference}', but has {listing(groups, MAX_GROUPS)}."
        )
    return Covariate(column.title, values, groups, keys.index(wanted))


def _limits(cuts: str, numbers: Collection[float]) -> list[float]:
    if cuts.strip().casefold() == "median":
        return [statistics.median(numbers or [0])]
    limits = [number_in(text.strip()) for text in cuts.split(",")]
    if not np.isfinite(np.array(limits, float)).all():
        raise UsageError(f"--split-at has '{cuts}', but needs numbers, or median.")
    return sorted({limit for limit in limits if limit is not None})
