"""Running the tasks on one slide, and keeping its record true at every moment."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2

from tfpath.batch.folder import ResultsFolder
from tfpath.batch.record import UNFINISHED, Record, Status, TaskRecord
from tfpath.bundle import runtime
from tfpath.cohort.centroids import CentroidFile
from tfpath.errors import OutputError, SlideError
from tfpath.files import cache_key, fingerprint, printable, stamp
from tfpath.parallel import worker_count
from tfpath.slides.members import member_files
from tfpath.slides.slide import Reading, check_regular
from tfpath.tasks.job import Input, Job, Task, input_name, input_path
from tfpath.tasks.spatial import SpatialTask
from tfpath.tasks.tissue import TissueTask

# Beside this much work, loading a network again costs little, so only one is held at a time.
LONG_TASK_S = 3


class Order(NamedTuple):
    source: Input
    reading: Reading
    patient: str | None


@dataclass(frozen=True)
class SlideRun:
    """What a worker process is sent once, and then calls for each slide."""

    tasks: Sequence[Task]
    folder: ResultsFolder | None
    engine: runtime.Engine
    synthetic: bool

    def __call__(self, order: Order) -> Record:
        cv2.setNumThreads(threads := worker_count(self.engine.threads))
        name = input_name(order.source)
        with (
            runtime.using(self.engine),
            self.folder.working_on(name) if self.folder else nullcontext() as folder,
        ):
            record = self._record(order)
            with Job(order.source, folder, order.reading, record.patient, threads) as job:
                try:
                    record.status, record.error = self._run_tasks(job, record), ""
                except OutputError:  # It would fail every later slide too.
                    raise
                except Exception as error:
                    record.status, record.error = "failed", _explain(job, error)
            return self._finish(record)

    def give_up(self, order: Order, cause: str) -> Record:
        """Record that a slide's process was lost. The tasks that it finished are kept."""
        record = self._record(order)
        record.status, record.error = "failed", printable(f"{order.source}: {cause}")
        return self._finish(record)

    def _record(self, order: Order) -> Record:
        name, source = input_name(order.source), printable(input_path(order.source).absolute())
        record = self.folder.read(name) if self.folder else None
        if record is None:  # It marks the folder as a result, so it goes in before any picture.
            self._save(record := Record(slide=name, source=source, synthetic=self.synthetic))
        record.patient = order.patient or record.patient
        return record

    def _finish(self, record: Record) -> Record:
        if self.folder and not self.folder.shows(record):
            self.folder.write_report(record)
            self.folder.save(record)
        return record

    def _run_tasks(self, job: Job, record: Record) -> Status:
        check_regular(job.path)
        if self.folder:
            self._identify(job, record)
        if isinstance(job.source, Path):
            self._ensure(TissueTask(), job, record)
            if not record.tasks[TissueTask.name].values["sections"]:
                for name in record.tasks.keys() - {TissueTask.name}:
                    record.void(name)
                return "no_tissue"
        for task in self.tasks:
            if isinstance(job.source, CentroidFile) and not isinstance(task, SpatialTask):
                continue  # The table stands for what the earlier tasks would find.
            try:
                self._ensure(task, job, record)
                job.outcomes[task.name] = record.tasks[task.name]
            except SlideError as error:
                record.void(task.name, printable(f"{task.name}: {error}"))
        return "ok" if job.outcomes or not self.tasks else "failed"

    def _identify(self, job: Job, record: Record) -> None:
        """Digest the content, unless no file was touched, and drop a changed slide's results."""
        if not isinstance(job.source, Path):
            job.content = job.source.fingerprint()
            return
        files = member_files(job.source)
        stamped = stamp(*files)
        job.content = record.fingerprint if record.stamp == stamped else fingerprint(*files)
        if record.fingerprint not in (None, job.content):
            self._discard(job, {file for task in record.tasks.values() for file in task.files})
            record.tasks.clear()
        record.source = printable(job.path.absolute())
        record.fingerprint, record.stamp = job.content, stamped

    def _ensure(self, task: Task, job: Job, record: Record) -> None:
        """Run a task, unless its stored result is from this very slide, settings and model."""
        own, stored = job.with_icc() if task.icc else job, record.tasks.get(task.name, TaskRecord())
        key, reading = cache_key(own.key(task), self.engine.delegate), job.reading_key
        intact = job.folder and all((job.folder / file).exists() for file in stored.files)
        if stored.key == key and intact and {*task.extra_files} <= {*stored.files}:
            stored.reading = reading
            return
        # If the run dies now, files that it has replaced must not pass for the stored result.
        record.void(task.name)
        record.status, record.error = "failed", UNFINISHED
        self._save(record)
        start_s, outcome = time.monotonic(), task.run(own)
        if time.monotonic() - start_s > LONG_TASK_S:
            runtime.free_memory()
        self._discard(job, {*stored.files} - {*outcome.files})
        record.tasks[task.name] = TaskRecord(key=key, reading=reading, **dict(outcome))

    def _discard(self, job: Job, files: set[str]) -> None:
        if self.folder:
            self.folder.discard(job.name, files)

    def _save(self, record: Record) -> None:
        if self.folder:
            self.folder.save(record)


def _explain(job: Job, error: Exception) -> str:
    if isinstance(error, SlideError):
        return printable(error)
    return printable(f"{job.path}: could not be analysed ({type(error).__name__}: {error}).")
