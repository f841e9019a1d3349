"""Whether a model was fitted or chosen on a slide or its patient."""

from collections.abc import Collection

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import PREDICTIONS_FILE
from tfpath.cohort.names import comparable, tcga_patient
from tfpath.cohort.tables import Cell, read_table

SEEN_NOTE = "The model was trained on this slide or patient, so this is no fair test."


class TrainingIds:
    """`pairs` are the slides and their patients."""

    def __init__(self, bundle: Bundle) -> None:
        path = bundle.path / PREDICTIONS_FILE
        self.known = path.exists()
        self.pairs: list[tuple[str, str]] = []
        if self.known:
            table = read_table(path, ["slide"])
            rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
            # After cross-validation, the model itself is fitted on every fold.
            seen = [row for row in rows if row["split"] != "test" or row.get("fold")]
            self.pairs = [(row["slide"], row["patient"]) for row in seen]
        self._slides = {comparable(slide) for slide, _ in self.pairs}
        self._patients = {comparable(patient) for _, patient in self.pairs}
        self._patients |= {comparable(tcga_patient(slide) or "") for slide in self._slides}
        self._patients.discard("")

    def has(self, slide: str, patient: str | None) -> bool | str:
        if not self.known:
            return "unknown"
        patients = {comparable(name or "") for name in (patient, tcga_patient(slide))}
        return comparable(slide) in self._slides or not patients.isdisjoint(self._patients)


def inherited_rows(init: Bundle | None, own: Collection[str]) -> list[dict[str, Cell]]:
    """Return rows of `predictions.csv` for the slides that only the starting model has seen."""
    pairs = TrainingIds(init).pairs if init else []
    return [
        {"slide": slide, "patient": of, "split": "init"} for slide, of in pairs if slide not in own
    ]
