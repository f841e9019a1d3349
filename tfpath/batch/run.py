"""Running tasks over slides. One slide's failure costs only that slide."""

import errno
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from tfpath.batch.folder import PATIENTS_FILE, SPATIAL_FILE, ResultsFolder
from tfpath.batch.record import UNFINISHED, Record, Status, TaskRecord
from tfpath.cohort.centroids import CentroidFile
from tfpath.errors import SlideError, UsageError
from tfpath.files import fingerprint
from tfpath.progress import progress_bar, say
from tfpath.tasks.embed import EmbedTask, feature_path
from tfpath.tasks.job import Input, Job, Task, input_name
from tfpath.tasks.spatial import SpatialTask
from tfpath.tasks.tissue import TissueTask

# These would fail every later slide too.
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Run:
    """Tasks, and the options of every slide command. With no `folder`, nothing is written."""

    tasks: Sequence[Task]
    folder: ResultsFolder | None = None
    mpp: float | None = None
    workers: int | None = None
    patients: Mapping[str, str] = field(default_factory=dict)
    synthetic: bool = False

    def over(self, inputs: Sequence[Input]) -> list[Record]:
        records = []
        writing = (
            self.folder.writing(self._entries(self.folder, inputs))
            if self.folder
            else nullcontext()
        )
        with writing, progress_bar("All slides", len(inputs), "slides") as advance:
            for source in inputs:
                records.append(record := self._one(source))
                if record.message or record.status != "ok":
                    say(f"{record.slide}: {record.status}. {record.message}")
                advance(1)
        return records

    def _entries(self, folder: ResultsFolder, inputs: Sequence[Input]) -> list[Path]:
        """List what the run will write, having checked that it is no other slide's."""
        for source in inputs:
            earlier = folder.read(input_name(source))
            if earlier and earlier.fingerprint and isinstance(source, Path):
                other = Path(earlier.source)
                if (
                    other.is_file()
                    and not other.samefile(source)
                    and fingerprint(other) != fingerprint(source)
                ):
                    raise UsageError(
                        f"{folder.path}: holds the results of {other}, which has the same slide "
                        f"name as {source}. Rename one, or choose another folder with -o."
                    )
        entries = [folder.slide_folder(input_name(source)) for source in inputs]
        embeds = any(isinstance(task, EmbedTask) for task in self.tasks)
        entries += [feature_path(entry) for entry in entries if embeds]
        wanted = {
            SPATIAL_FILE: any(isinstance(task, SpatialTask) for task in self.tasks),
            PATIENTS_FILE: bool(self.patients),
        }
        return entries + [folder.path / name for name, is_wanted in wanted.items() if is_wanted]

    def _one(self, source: Input) -> Record:
        name = input_name(source)
        folder = self.folder.slide_folder(name) if self.folder else None
        with Job(source, folder=folder, mpp=self.mpp, workers=self.workers) as job:
            record = Record(slide=name, source=str(job.path.absolute()), synthetic=self.synthetic)
            if earlier := self.folder and self.folder.read(name):
                record = earlier
            else:  # The record marks the folder as a result, so it goes in before any picture.
                self._save(record)
            record.patient = job.patient = self.patients.get(name, record.patient)
            try:
                record.status, record.error = self._run_tasks(job, record), ""
            except Exception as error:
                if isinstance(error, OSError) and error.errno in DISK_ERRORS:
                    raise
                record.status, record.error = "failed", _explain(job, error)
        if self.folder:
            self.folder.write_report(record)
        self._save(record)
        return record

    def _run_tasks(self, job: Job, record: Record) -> Status:
        if isinstance(job.source, Path):
            if record.fingerprint not in (None, job.fingerprint):
                record.tasks.clear()
            record.source, record.fingerprint = str(job.path.absolute()), job.fingerprint
            self._ensure(TissueTask(), job, record)
            if not record.tasks[TissueTask.name].values["sections"]:
                record.tasks = {TissueTask.name: record.tasks[TissueTask.name]}
                return "no_tissue"
        for task in self.tasks:
            if isinstance(job.source, CentroidFile) and not isinstance(task, SpatialTask):
                continue  # The table stands for what the earlier tasks would find.
            try:
                self._ensure(task, job, record)
                job.outcomes[task.name] = record.tasks[task.name]
            except SlideError as error:
                record.tasks[task.name] = TaskRecord(notes=[f"{task.name}: {error}"])
        return "ok" if job.outcomes or not self.tasks else "failed"

    def _ensure(self, task: Task, job: Job, record: Record) -> None:
        """Run a task, unless its stored result is from this very slide, settings and model."""
        if stored := record.tasks.get(task.name):
            intact = job.folder and all((job.folder / file).exists() for file in stored.files)
            if stored.key == job.key(task) and intact and {*task.extra_files} <= {*stored.files}:
                return
            # If the run dies now, files that it has replaced must not pass for the stored result.
            record.tasks[task.name] = TaskRecord()
            record.status, record.error = "failed", UNFINISHED
            self._save(record)
        record.tasks[task.name] = TaskRecord(key=job.key(task), **dict(task.run(job)))

    def _save(self, record: Record) -> None:
        if self.folder:
            self.folder.save(record)


def _explain(job: Job, error: Exception) -> str:
    if isinstance(error, SlideError):
        return str(error)
    return f"{job.path}: could not be analysed ({type(error).__name__}: {error})."
