"""`result.json`: all that is known about one slide, across every command that was run on it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tfpath.cohort.tables import Cell
from tfpath.tasks.job import Outcome

FORMAT_VERSION = 1
UNFINISHED = "The run stopped before this slide was finished. Run it again."
# These hold for a slide if they do for any of its models.
FLAGS = ("seen_in_training", "needs_review")
FLAG_ORDER: tuple[Cell, ...] = (False, "unknown", True)

type Status = Literal["ok", "no_tissue", "failed"]


class TaskRecord(Outcome):
    """`key` is None if the task could not run, and `notes` then says why.

    `reading` digests the resolution, the outlines and the colours that it was run with.
    """

    key: str | None = None
    reading: str | None = None


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    slide: str
    source: str
    fingerprint: str | None = None
    stamp: str | None = None
    patient: str | None = None
    synthetic: bool = False
    status: Status = "failed"
    error: str = UNFINISHED
    tasks: dict[str, TaskRecord] = {}

    @property
    def message(self) -> str:
        notes = [self.error, *(note for task in self.tasks.values() for note in task.notes)]
        latest = self.tasks.get("tissue", TaskRecord()).reading
        if latest and (
            older := [n for n, of in self.tasks.items() if of.reading not in (None, latest)]
        ):
            notes.append(
                f"From an earlier run with another --mpp, --roi or --icc: {', '.join(older)}."
            )
        if left := [Path(f).name for of in self.tasks.values() if not of.key for f in of.files]:
            notes.append(f"Left from an earlier run: {', '.join(left)}.")
        return " ".join(dict.fromkeys(filter(None, notes)))

    def void(self, task: str, *notes: str) -> None:
        """Drop a task's result. Its files stay, as a mistyped option must not cost them."""
        self.tasks[task] = TaskRecord(notes=[*notes], files=self.tasks.get(task, Outcome()).files)

    def row(self) -> dict[str, Cell]:
        """Return the slide's row of `results.csv`."""
        row: dict[str, Cell] = {"slide": self.slide, "status": self.status, "message": self.message}
        row["tissue_mm2"] = None
        if self.patient is not None:
            row["patient"] = self.patient
        for task in self.tasks.values():
            row |= task.values
        for flag in FLAGS:
            if stated := [task.values[flag] for task in self.tasks.values() if flag in task.values]:
                row[flag] = max(stated, key=FLAG_ORDER.index)
        return row


COLUMN_ORDER = (
    *("slide", "status", "message", "tissue_mm2", "patient", "sections", "tiles"),
    *("density_percent", "density_class", "model_density_class", "tumor_mm2", "nuclei"),
)
LAST_COLUMNS = ("blurred_percent", "rescan", *FLAGS)


def columns_of(rows: list[dict[str, Cell]]) -> list[str]:
    present = dict.fromkeys([*COLUMN_ORDER[:4], *(column for row in rows for column in row)])
    first = [column for column in COLUMN_ORDER if column in present]
    return sorted(dict.fromkeys([*first, *present]), key=lambda column: column in LAST_COLUMNS)
