"""Several tables, seen as one row per patient."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfpath.cohort.joins import with_labels
from tfpath.cohort.labels import PATIENT_COLUMNS, SLIDE_COLUMNS, classes_in, passes, row_patients
from tfpath.cohort.names import comparable
from tfpath.cohort.table_files import in_sheet
from tfpath.cohort.tables import Table, number_in, read_table
from tfpath.errors import TableError
from tfpath.files import PathLike
from tfpath.progress import listing, say

# A numeric column with more values than this is a measurement, and otherwise a class.
MAX_CLASSES = 6


class Column(NamedTuple):
    """Values by patient. Those whose rows disagree are `conflicting`, and have none."""

    title: str
    values: dict[str, str]
    conflicting: set[str]


class PatientTable:
    """A table, and each row's patient in a form that ignores letter case."""

    def __init__(self, table: Table, patients: Sequence[str]) -> None:
        self.table, self.patients = table, list(map(comparable, patients))

    def column(self, name: str, title: str, *, average: bool = True) -> Column:
        """A patient's slides are averaged: their probabilities, or else their measurements."""
        texts = classes_in(self.table, name)
        if (
            average
            and (shares := self.probabilities(name)).keys() >= set(filter(None, texts))
            and len(shares) > 1
        ):
            patients = set.intersection(*map(set, shares.values()))
            return Column(
                title, {of: max(shares, key=lambda c: shares[c][of]) for of in patients}, set()
            )
        has_slides = self.table.find(SLIDE_COLUMNS, "the slide") is not None
        if average and has_slides and is_measurement(filter(None, texts)):
            return Column(title, {of: repr(mean) for of, mean in self.means(name).items()}, set())
        stated = defaultdict(set)
        for patient, text in zip(self.patients, texts, strict=True):
            if patient and text is not None:
                stated[patient].add(text)
        conflicting = {patient for patient, own in stated.items() if len(own) > 1}
        return Column(
            title,
            {of: own.pop() for of, own in stated.items() if of not in conflicting},
            conflicting,
        )

    def means(self, name: str) -> dict[str, float]:
        stated = defaultdict(list)
        for patient, value in zip(self.patients, self.table.numbers(name).tolist(), strict=True):
            if patient and np.isfinite(value):
                stated[patient].append(value)
        return {patient: sum(values) / len(values) for patient, values in stated.items()}

    def probabilities(self, target: str) -> dict[str, dict[str, float]]:
        """Return each class's mean probabilities, from columns named as in `results.csv`."""
        stem = {"grade": "", "predicted": "", "model_density_class": "density_"}.get(
            target.casefold(), f"{target}_"
        )
        pattern = re.compile(f"p_{re.escape(stem)}({'.+' if stem else '[^_]+'})", re.IGNORECASE)
        return {
            match[1]: self.means(match[0])
            for name in self.table.header
            if (match := pattern.fullmatch(name))
        }

    def trained_on(self) -> set[str]:
        """List the patients whose results here are from a model that had seen them."""
        table, seen = self.table, [False] * len(self.patients)
        if column := table.find(["seen_in_training"], "what was seen"):
            flags = [text.casefold() for text in table.values(column)]
            seen = [flag in ("true", "1", "yes") for flag in flags]
            if "unknown" in flags:
                say(f"{table.path}: its model did not say which patients it was trained on.")
        elif {"split", "predicted"} <= {*table.header}:  # A bundle's predictions.csv.
            folds = table.values("fold") if "fold" in table.header else [""] * len(seen)
            seen = [
                part != "test" and not fold
                for part, fold in zip(table.values("split"), folds, strict=True)
            ]
        return {patient for patient, was_seen in zip(self.patients, seen, strict=True) if was_seen}


class Patients:
    """`labels` maps slides to patients, for a table that has only slides.

    `hints` are the columns that will be needed. The first also marks a table that has no ids.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        labels: PathLike | None,
        patient: str | None,
        hints: Sequence[str] = (),
        sheet: str | Iterable[str] | None = None,
    ) -> None:
        self._labels, self._patient, self._hints = labels, patient, hints
        self._sheet = sheet
        self._is_alone = len(paths) == 1
        self.tables = {path.resolve(): self._read(path) for path in paths}

    def everyone(self) -> set[str]:
        return {patient for of in self.tables.values() for patient in of.patients if patient}

    def locate(self, name: str, option: str) -> tuple[PatientTable, str]:
        """Find COLUMN in the one table that has it, or FILE:COLUMN."""
        file, _, plain = name.rpartition(":")
        named = [of for path, of in self.tables.items() if file in (path.name, path.stem)]
        if file and (len(named) == 1 or Path(file).is_file()):
            if (path := Path(file).resolve()) not in self.tables and len(named) != 1:
                self._is_alone = False
                self.tables[path] = self._read(Path(file))
            source = self.tables.get(path) or named[0]
            return source, source.table.require(plain, option)
        found = [
            (of, column) for of in self.tables.values() if (column := of.table.find([name], name))
        ]
        # A results.csv's status says whether the slide was read, which nobody means here.
        found = [(of, at) for of, at in found if at != "status" or not of.table.is_results] or found
        if len(found) > 1:
            first, second = (of.table.path for of, _ in found[:2])
            raise TableError(
                f"{first} and {second} both have '{name}'. Say which, as in {option} "
                f"{first}:{name}."
            )
        if not found:
            headers = [
                column for of in self.tables.values() for column in of.table.header if column
            ]
            raise TableError(
                f"No table has the column '{name}', given as {option}. They have "
                f"{listing(headers, 60)}."
            )
        return found[0]

    def column(self, name: str, option: str, *, average: bool = True) -> Column:
        source, column = self.locate(name, option)
        return source.column(column, name, average=average)

    def passing(self, where: Iterable[str]) -> set[str]:
        """List the patients who, for each column named, have a row with one of its values."""
        conditions = defaultdict(list)
        for condition in where:
            name, equals, values = condition.partition("=")
            source, column = self.locate(name, "--where")
            conditions[source, column].append(f"{column}{equals}{values}")
        kept = self.everyone()
        for (source, _), own in conditions.items():
            pairs = zip(source.patients, passes(source.table, own), strict=True)
            kept &= {patient for patient, has_it in pairs if has_it}
        return kept

    def _read(self, path: Path) -> PatientTable:
        ids = [*PATIENT_COLUMNS, *SLIDE_COLUMNS, *filter(None, [self._patient])]
        table = read_table(in_sheet(path, self._sheet), [*ids, *self._hints[:1]], self._hints)
        has_slides = table.find(SLIDE_COLUMNS, "the slide") is not None
        if self._labels and has_slides:
            table = with_labels(table, in_sheet(self._labels, self._sheet), self._patient)
        is_named = self._patient and table.find([self._patient], "the patient")
        if self._is_alone and not (
            has_slides or is_named or table.find(PATIENT_COLUMNS, "the patient")
        ):
            return PatientTable(table, [f"row {number + 1}" for number in range(len(table.rows))])
        return PatientTable(table, row_patients(table, self._patient if is_named else None))


def is_measurement(texts: Iterable[str]) -> bool:
    """A few words among many numbers are faults in a measurement, and not classes."""
    distinct = set(texts)
    numbers = [of for of in map(number_in, distinct) if of is not None]
    is_numeric = 2 * len(numbers) > len(distinct)
    return is_numeric and (len(numbers) > MAX_CLASSES or any(number % 1 for number in numbers))


class Attrition:
    """Who is left, and how many were dropped for each reason."""

    def __init__(self, patients: set[str]) -> None:
        self.left, self.dropped = set(patients), dict[str, int]()

    def keep(self, patients: Iterable[str], otherwise: str) -> None:
        if lost := self.left.difference(patients):
            self.dropped[otherwise] = self.dropped.get(otherwise, 0) + len(lost)
            self.left -= lost

    def require(self, column: Column) -> None:
        self.keep(self.left - column.conflicting, f"rows that disagree in {column.title}")
        self.keep(column.values, f"no {column.title}")

    def __str__(self) -> str:
        return "; ".join(f"{reason}, {count:,}" for reason, count in self.dropped.items())
