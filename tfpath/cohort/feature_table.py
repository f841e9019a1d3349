"""A table of numeric features, with each patient's class and clinical values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.joins import with_labels
from tfpath.cohort.labels import (
    COMPONENT_COLUMNS,
    PATIENT_COLUMNS,
    SLIDE_COLUMNS,
    SlideLabel,
    match_slides,
    row_labels,
)
from tfpath.cohort.tables import MISSING, Table, header_key, number_in, read_table
from tfpath.errors import TableError
from tfpath.files import PathLike
from tfpath.progress import listing, say

MADE_WITH = "made_with"
CLINICAL_WORDS = dict.fromkeys(("positive", "pos", "+", "yes", "y", "true"), 1.0) | dict.fromkeys(
    ("negative", "neg", "no", "n", "false"), 0.0
)
# Pandas and R save a row's number under a blank or made-up name.
NOT_FEATURES = (
    *SLIDE_COLUMNS,
    *PATIENT_COLUMNS,
    "section",
    "tbr",
    "split",
    "fold",
    "id",
    "index",
    "",
    "Unnamed: 0",
)


@dataclass(frozen=True)
class Family:
    """`values` has a row per section, or for clinical ones per patient. `owners` index patients."""

    names: list[str]
    values: NDArray
    owners: NDArray
    weights: NDArray

    def of(self, patients: NDArray) -> Family:
        """Keep some patients, given as sorted indices, and number them anew."""
        rows = np.isin(self.owners, patients)
        owners = np.searchsorted(patients, self.owners[rows])
        return Family(self.names, self.values[rows], owners, self.weights[rows])

    def columns(self, names: Sequence[str]) -> NDArray:
        return self.values[:, list(map(self.names.index, names))]


@dataclass(frozen=True)
class FeatureTable:
    """`slides` gives each slide's patient."""

    patients: list[SlideLabel]
    spatial: Family
    clinical: Family
    slides: dict[str, str]
    made_with: str | None


def read_feature_table(
    path: PathLike,
    labels: PathLike | None,
    *,
    target: str,
    patient: str | None,
    where: Sequence[str],
    clinical: Sequence[str],
    exclude: Sequence[str] = (),
    features: Sequence[str] | None = None,
) -> FeatureTable:
    """Without `features`, they are the numeric columns of `path` that have no other use."""
    own = read_table(
        path, [*SLIDE_COLUMNS, *PATIENT_COLUMNS, *filter(None, [patient])], features or [target]
    )
    table = with_labels(own, labels, patient, [target, *clinical]) if labels else own
    slides, rows = row_labels(table, patient, target, where)
    clinical = [table.require(name, "--clinical") for name in clinical]
    if features is None:
        left_out = [table.require(name, "--exclude") for name in exclude]
        features = _numeric(own, [*clinical, *left_out, patient or "", target], target)
    elif absent := [name for name in features if not own.find([name], name)]:
        raise TableError(f"{path}: lacks the model's features {listing(absent)}.")
    values = np.column_stack([own.numbers(own.require(name, "its header")) for name in features])
    stated = (
        np.array([table.numbers(of, CLINICAL_WORDS) for of in clinical]).reshape(-1, len(rows)).T
    )
    column = own.find(["tbr"], "the tumour-bed ratio")
    weights = own.numbers(column) if column else np.ones(len(rows))
    if (weights < 0).any():
        raise TableError(f"{path}: its column '{column}' holds a negative weight.")
    has_features = np.isfinite(values).mean(axis=1) > 0.5
    indices = _usable(
        rows,
        {
            f"without a {target}": np.array([bool(row and row.label) for row in rows]),
            "without features or a tumour bed": has_features & (weights > 0),
            "with a clinical value missing": np.isfinite(stated).all(axis=1),
        },
        table,
    )
    kept = [row for row in map(rows.__getitem__, indices) if row]
    _, first, owners = np.unique(
        [row.patient for row in kept], return_index=True, return_inverse=True
    )
    for index, row, owner in zip(indices, kept, owners, strict=True):
        if row != kept[first[owner]] or (stated[index] != stated[indices[first[owner]]]).any():
            raise TableError(
                f"{labels or path}: the rows of patient '{row.patient}' differ in their {target}, "
                "split or clinical values. Give each patient one of each."
            )
    return FeatureTable(
        [kept[index] for index in first],
        Family(list(features), values[indices], owners, weights[indices]),
        Family(clinical, stated[indices[first]], np.arange(len(first)), np.ones(len(first))),
        {slides[index]: row.patient for index, row in zip(indices, kept, strict=True)},
        _made_with(own, indices),
    )


def clinical_values(
    table: Table, slides: Sequence[str], names: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Return the values that a label table has for each slide."""
    found: dict[str, dict[str, float]] = {}
    for name in names:
        if column := table.find([name], f"'{name}'"):
            values = table.numbers(column, CLINICAL_WORDS).tolist()
            for slide, value in zip(match_slides(table, slides), values, strict=True):
                if (
                    slide
                    and np.isfinite(value)
                    and found.setdefault(slide, {}).setdefault(name, value) != value
                ):
                    raise TableError(
                        f"{table.path}: the rows for '{slide}' disagree in '{column}'."
                    )
    return found


def _numeric(table: Table, used: list[str], target: str) -> list[str]:
    # Grade is the sum of these, so they would give the answer away.
    components = [
        f"{word}{end}" for of in COMPONENT_COLUMNS.values() for word in of for end in ("", "score")
    ]
    parts = [*components, "grade"] if "grade" in header_key(target) else []
    taken = set(map(header_key, [*NOT_FEATURES, MADE_WITH, *used, *parts]))
    names, words = list[str](), list[str]()
    for name in (name for name in table.header if header_key(name) not in taken):
        texts = [text for text in table.values(name)[:200] if not MISSING.fullmatch(text)]
        is_numeric = 2 * sum(number_in(text) is not None for text in texts) >= len(texts)
        (names if is_numeric else words).append(name)
    if words:
        say(f"Columns of text, not used: {listing(words)}.")
    if not names:
        raise TableError(f"{table.path}: has no column of numeric features.")
    return names


def _usable(rows: list[SlideLabel | None], tests: dict[str, NDArray], table: Table) -> NDArray:
    passing = np.array([row is not None for row in rows])
    patients = np.array([row.patient if row else "" for row in rows])
    for reason, passes in tests.items():
        if lost := sorted(
            {*patients[passing].tolist()} - {*patients[passing & passes].tolist(), ""}
        ):
            say(f"Patients {reason}, left out: {len(lost):,} ({listing(lost, 3)}).")
        passing &= passes
    if not passing.any():
        raise TableError(f"{table.path}: no row has a class, features and every clinical value.")
    if (unnamed := np.flatnonzero(passing & (patients == ""))).size:
        raise TableError(
            f"{table.path}: the row that starts with '{table.rows[unnamed[0]][0]}' has no patient."
        )
    return np.flatnonzero(passing)


def _made_with(table: Table, indices: NDArray) -> str | None:
    if (column := table.find([MADE_WITH], "the features' making")) is None:
        return None
    first, *others = dict.fromkeys(np.array(table.values(column))[indices].tolist())
    if others:
        raise TableError(
            f"{table.path}: mixes features made with '{first}' and with '{others[0]}'. Make them "
            "all one way."
        )
    return first or None
