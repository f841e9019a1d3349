"""Running tasks over slides. One slide's failure costs only that slide."""

import statistics
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfpath.batch.folder import PATIENTS_FILE, SPATIAL_FILE, ResultsFolder
from tfpath.batch.record import Record
from tfpath.batch.slide_run import Order, SlideRun
from tfpath.bundle.runtime import Engine
from tfpath.errors import UsageError
from tfpath.progress import progress_bar, say
from tfpath.settings import JPEG_SUFFIXES
from tfpath.slides.members import member_files
from tfpath.slides.slide import Reading
from tfpath.tasks.embed import EmbedTask, feature_path
from tfpath.tasks.job import Input, Task, input_name, input_path
from tfpath.tasks.spatial import SpatialTask
from tfpath.workers import Compute, Lost, map_isolated
from tfpath.workers.cluster import connected, map_on_cluster

# Most of the work on a smaller file holds the GIL, so it gains from a process and not from threads.
SMALL_FILE_BYTES = 16 << 20
THREADS_PER_LARGE_SLIDE = 4


@dataclass(frozen=True)
class Run:
    """`readings` and `patients` are by slide name. With no `folder`, nothing is written."""

    tasks: Sequence[Task]
    folder: ResultsFolder | None
    readings: Mapping[str, Reading]
    compute: Compute
    patients: Mapping[str, str] = field(default_factory=dict)
    synthetic: bool = False
    engine: Engine = field(default_factory=Engine)

    def __post_init__(self) -> None:
        if any(reading.icc for reading in self.readings.values()):
            for task in (task for task in self.tasks if task.icc is False):
                raise UsageError(
                    f"The {task.name} model was trained on colours as scanned. Leave out --icc."
                )

    def over(self, inputs: Sequence[Input]) -> list[Record]:
        """Return a record for each input, in their order."""
        orders = [
            Order(source, self.readings[name], self.patients.get(name))
            for source in inputs
            for name in [input_name(source)]
        ]
        compute, records = self.compute, {}
        processes, threads = self._shares(inputs)
        run = SlideRun(
            self.tasks, self.folder, replace(self.engine, threads=threads), self.synthetic
        )
        with ExitStack() as stack:
            if compute.scheduler:
                client = stack.enter_context(connected(compute.scheduler))
                results = map_on_cluster(client, run, orders, compute.timeout_s)
            elif self._is_lone_photograph(inputs):
                results = ((order, run(order)) for order in orders)
            else:
                results = map_isolated(run, orders, processes, compute.timeout_s)
            if self.folder:
                stack.enter_context(self.folder.writing(self._entries(self.folder, inputs)))
            advance = stack.enter_context(progress_bar("All slides", len(inputs), "slides"))
            for order, result in stack.enter_context(closing(results)):
                record = run.give_up(order, result.cause) if isinstance(result, Lost) else result
                records[order.source] = record
                if record.message or record.status != "ok":
                    say(f"{record.slide}: {record.status}. {record.message}")
                advance(1)
        return [records[source] for source in inputs]

    def _is_lone_photograph(self, inputs: Sequence[Input]) -> bool:
        """A worker would add half to its time and memory, and has no other slide to protect."""
        is_watched = self.folder and self.folder.is_watched
        is_jpeg = input_path(inputs[0]).suffix.lower() in JPEG_SUFFIXES
        return len(inputs) == 1 and is_jpeg and not is_watched

    def _shares(self, inputs: Sequence[Input]) -> tuple[int, int]:
        """Return the number of processes, and of threads in each."""
        if self.compute.scheduler:
            return 1, self.compute.workers or 1
        if self.engine.delegate or self.engine.may_use_tensorflow:  # One process owns the devices.
            return 1, self.compute.cores
        sizes = [
            sum(file.stat().st_size for file in member_files(path) if file.exists())
            for path in map(input_path, inputs[:: max(len(inputs) // 9, 1)])
        ]
        is_small = statistics.median(sizes or [0]) < SMALL_FILE_BYTES
        processes = self.compute.processes(len(inputs), 1 if is_small else THREADS_PER_LARGE_SLIDE)
        return processes, self.compute.cores // processes

    def _entries(self, folder: ResultsFolder, inputs: Sequence[Input]) -> list[Path]:
        """List what the run will write, having checked that it is no other slide's."""
        for source in inputs:
            if isinstance(source, Path):
                folder.check_name(source)
        entries = [folder.slide_folder(input_name(source)) for source in inputs]
        embeds = any(isinstance(task, EmbedTask) for task in self.tasks)
        entries += [feature_path(entry) for entry in entries if embeds]
        wanted = {
            SPATIAL_FILE: any(isinstance(task, SpatialTask) for task in self.tasks),
            PATIENTS_FILE: bool(self.patients),
        }
        return entries + [folder.path / name for name, is_wanted in wanted.items() if is_wanted]
