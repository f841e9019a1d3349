"""`patients.csv`: a row for each patient, from all their slides."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tfpath.batch.record import FLAG_ORDER, FLAGS, Record
from tfpath.cohort.tables import Cell

SUMMED = ("tissue_mm2", "tumor_mm2", "nuclei")


def patient_rows(records: Sequence[Record]) -> list[dict[str, Cell]]:
    """Add up areas and counts, and average probabilities and density."""
    by_patient = defaultdict(list)
    for record in records:
        if record.patient:
            by_patient[record.patient].append(record)
    return [_row(patient, own) for patient, own in sorted(by_patient.items())]


def _row(patient: str, records: list[Record]) -> dict[str, Cell]:
    stated = defaultdict(list)
    for task in (task for record in records for task in record.tasks.values()):
        for column, value in task.values.items():
            if value is not None:
                stated[column].append((value, task.facts.get("weight", 1)))
    row: dict[str, Cell] = {"patient": patient, "slides": len(records)}
    for column in sorted(stated, key=lambda column: column in FLAGS):
        values, weights = zip(*stated[column], strict=True)
        if column in FLAGS:
            row[column] = max(values, key=FLAG_ORDER.index)
        elif column in SUMMED:
            row[column] = round(sum(values), 4)
        elif column.startswith("p_") or column == "density_percent":
            row[column] = round(float(np.average(values, weights=weights)), 6)
    return row
