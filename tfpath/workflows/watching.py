"""`watch`: `analyze` on each slide that a scanner finishes writing."""

import json
import math
import os
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

from tfpath.batch.arrivals import Arrivals, is_whole
from tfpath.batch.folder import ResultsFolder
from tfpath.errors import OutputError, UsageError
from tfpath.files import PathLike, printable, write_text
from tfpath.progress import say
from tfpath.settings import DEFAULT_OUTPUT, DEFAULT_SETTLE_S
from tfpath.slides.discovery import slide_name
from tfpath.tasks.job import Task
from tfpath.workers import read_each
from tfpath.workflows.analysis import analysis_tasks
from tfpath.workflows.bundles import Model
from tfpath.workflows.inputs import Names
from tfpath.workflows.options import Setup, SlideOptions
from tfpath.workflows.slides import plan_run

STATUS_FILE = "status.json"
LOOK_EVERY_S = 2.0


def watch(
    folder: PathLike,
    *,
    models: Model | Iterable[Model] = (),
    tasks: Names | None = None,
    encoder: Model | None = None,
    malignant: str | None = None,
    settle: float = DEFAULT_SETTLE_S,
    stop: threading.Event | None = None,
    **options: Unpack[SlideOptions],
) -> None:
    """Analyse a folder's slides as they arrive, until Ctrl-C or until `stop` is set.

    A slide is taken once its files have not changed for `settle` seconds. Tables and outlines are
    read again for each.
    """
    if not Path(folder).is_dir():
        raise UsageError(f"{folder}: is not a folder.")
    if not 0 < settle < math.inf:
        raise UsageError(f"--settle is {settle:g}, but must be seconds above 0.")
    chosen = analysis_tasks(models, tasks, encoder, malignant=malignant)
    Watcher(Path(folder), chosen, settle, options).run(stop or threading.Event())


class Watcher:
    def __init__(
        self, folder: Path, tasks: Sequence[Task], settle_s: float, options: SlideOptions
    ) -> None:
        self._folder, self._tasks, self._options = folder, tasks, options
        self._compute, self._arrivals = Setup(options).compute, Arrivals(folder, settle_s)
        self._results = ResultsFolder(
            Path(options.get("output") or DEFAULT_OUTPUT), is_watched=True
        )
        self._pause_s = min(LOOK_EVERY_S, settle_s / 2)
        self._working: list[Path] = []
        self._rows: dict[str, dict[str, Any]] = {}
        # By what each is about: the folder, or a slide.
        self._problems: dict[Path, str] = {}

    def run(self, stop: threading.Event) -> None:
        status, ended = self._results.path / STATUS_FILE, threading.Event()

        def report() -> None:
            """From its own thread, so that the file stays fresh during a long slide."""
            while True:
                is_last = ended.is_set()
                with suppress(OutputError):
                    write_text(status, json.dumps(self._status(is_last), indent=2))
                if is_last:
                    return
                ended.wait(self._pause_s)

        with self._results.writing([status]):
            self._rows = {record.slide: record.row() for record in self._results.write_summary()}
            say(f"Watching {self._folder}. Results go to {self._results.path}; Ctrl-C stops.")
            (reporter := threading.Thread(target=report)).start()
            try:
                while not stop.is_set():
                    if not self._step():
                        stop.wait(self._pause_s)
            finally:
                ended.set()
                reporter.join()

    def _step(self) -> bool:
        """Analyse a few slides, and say whether there were any."""
        try:
            self._arrivals.look()
            self._problems = {
                of: text
                for of, text in self._problems.items()
                if of == self._folder or of in self._arrivals.slides
            }
            self._working = self._ready()
            if self._working:
                self._analyse(self._working)
        # A share may come back, a table be mended, or a disk be cleared.
        except (UsageError, OSError) as error:
            self._note(self._folder, error)
            return False
        finally:
            worked, self._working = bool(self._working), []
        self._problems.pop(self._folder, None)
        return worked

    def _ready(self) -> list[Path]:
        slides, ready, names = self._arrivals.slides, list[Path](), set()
        for path in self._arrivals.quiet():
            name = slide_name(path)
            if name.casefold() not in names and len(ready) < self._compute.cores:
                ready.append(path)
                names.add(name.casefold())
        unopened = {}
        for path in ready:
            record = self._results.read(slide_name(path))
            if slides[path].is_whole is None and not (
                record and record.stamp == slides[path].stamp
            ):
                unopened[str(path)] = (path,)
        for opened, verdict in read_each(is_whole, unopened, self._compute, "Opening"):
            slides[Path(opened)].is_whole = verdict is True
            if verdict is not True:
                ready.remove(Path(opened))
        return [path for path in ready if self._is_alone(path)]

    def _is_alone(self, path: Path) -> bool:
        """Results go by name, so a namesake must not replace another slide's."""
        self._problems.pop(path, None)
        try:
            self._results.check_name(path)
            self._results.check_free([self._results.slide_folder(slide_name(path))])
        except UsageError as error:
            self._arrivals.slides[path].is_done = True
            self._note(path, error)
        return path not in self._problems

    def _analyse(self, paths: list[Path]) -> None:
        # A table may describe only some slides, and is matched against all that have come.
        run = plan_run(list(self._arrivals.slides), self._tasks, self._options)
        for path, record in zip(paths, replace(run, folder=self._results).over(paths), strict=True):
            # One that failed because its share went away is taken again when that is back.
            self._arrivals.slides[path].is_done = record.status != "failed" or path.exists()
            self._rows = self._rows | {record.slide: record.row()}
            if record.status == "ok" and not record.message:
                say(f"{record.slide}: ok.")

    def _note(self, subject: Path, error: Exception) -> None:
        if self._problems.get(subject) != (text := printable(error)):
            self._problems = self._problems | {subject: text}
            say(text)

    def _status(self, has_stopped: bool) -> dict[str, Any]:
        rows, working = self._rows, self._working
        counts = Counter(row["status"] for row in rows.values())
        state = "working" if working else "blocked" if self._folder in self._problems else "idle"
        return {
            "state": "stopped" if has_stopped else state,
            "updated": datetime.now(UTC).isoformat(timespec="seconds"),
            "pid": os.getpid(),
            "folder": printable(self._folder.absolute()),
            "waiting": [slide_name(path) for path in self._arrivals.waiting if path not in working],
            "working": list(map(slide_name, working)),
            **{status: counts[status] for status in ("ok", "no_tissue", "failed")},
            "rescan": [name for name, row in rows.items() if row.get("rescan")],
            "problems": list(self._problems.values()),
        }
