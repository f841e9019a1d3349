"""Whether a model was fitted or chosen on a slide or its patient."""

from collections.abc import Collection, Mapping

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import PREDICTIONS_FILE
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.names import comparable, tcga_patient
from tfpath.cohort.tables import Cell, read_table
from tfpath.progress import say

SEEN_NOTE = "The model was trained on this slide or patient, so this is no fair test."


class TrainingIds:
    """`pairs` are the slides and their patients. A blank pair stands for some that are unknown."""

    def __init__(self, bundle: Bundle) -> None:
        path = bundle.path / PREDICTIONS_FILE
        self.pairs = [("", "")]
        if path.exists():
            table = read_table(path, ["slide"])
            rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
            # After cross-validation, the model itself is fitted on every fold.
            seen = [row for row in rows if row["split"] != "test" or row.get("fold")]
            self.pairs = [(row["slide"], row["patient"]) for row in seen]
        self.known = ("", "") not in self.pairs
        self._slides = {comparable(slide) for slide, _ in self.pairs}
        self._patients = {comparable(patient) for _, patient in self.pairs}
        self._patients |= {comparable(tcga_patient(slide) or "") for slide in self._slides}
        self._patients.discard("")

    def has(self, slide: str, patient: str | None) -> bool | str:
        patients = {comparable(name or "") for name in (patient, tcga_patient(slide))}
        is_seen = comparable(slide) in self._slides or not patients.isdisjoint(self._patients)
        return is_seen or (False if self.known else "unknown")


def seen_by(bundle: Bundle | None, rows: Mapping[str, SlideLabel]) -> set[str]:
    """List the slides of patients that a model has seen, which cannot be scored."""
    if bundle is None:
        return set()
    ids = TrainingIds(bundle)
    patients = {row.patient for name, row in rows.items() if ids.has(name, row.patient) is True}
    return {name for name, row in rows.items() if row.patient in patients}


def inherited_rows(init: Bundle | None, own: Collection[str]) -> list[dict[str, Cell]]:
    """Return rows of `predictions.csv` for the slides that only the starting model has seen."""
    pairs = TrainingIds(init).pairs if init else []
    if ("", "") in pairs:
        say("The --init model names no patients. If it saw these, the scores are too high.")
    return [
        {"slide": slide, "patient": of, "split": "init"} for slide, of in pairs if slide not in own
    ]
