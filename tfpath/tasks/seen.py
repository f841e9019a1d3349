"""Whether a model was fitted or chosen on a slide or its patient."""

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import PREDICTIONS_FILE
from tfpath.cohort.labels import tcga_patient
from tfpath.cohort.tables import read_table


class TrainingIds:
    def __init__(self, bundle: Bundle) -> None:
        path = bundle.path / PREDICTIONS_FILE
        self.known = path.exists()
        seen = []
        if self.known:
            table = read_table(path, ["slide"])
            rows = zip(*map(table.values, ("slide", "patient", "split")), strict=True)
            seen = [(slide, patient) for slide, patient, split in rows if split != "test"]
        self._slides = {slide for slide, _ in seen}
        self._patients = {patient for _, patient in seen}

    def has(self, slide: str, patient: str | None) -> bool | str:
        if not self.known:
            return "unknown"
        return slide in self._slides or (patient or tcga_patient(slide)) in self._patients
