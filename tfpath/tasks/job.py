"""One slide on its way through the tasks, and what a task must provide."""

import functools
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel

from tfpath.cohort.centroids import CentroidFile
from tfpath.cohort.features import Bag, BagFile, Origin
from tfpath.errors import SlideError
from tfpath.files import cache_key
from tfpath.report.content import Section
from tfpath.report.pictures import PICTURE_PX, fit, save_picture
from tfpath.slides.discovery import slide_name
from tfpath.slides.slide import Reading, Slide
from tfpath.slides.source import Rgb
from tfpath.slides.tissue import METHOD_VERSION, TissueMap, map_tissue

MAX_LISTED_SECTIONS = 12

type Input = Path | BagFile | CentroidFile


class Outcome(BaseModel):
    """What a task found. `files` are relative to the slide's folder.

    `values` are cells of `results.csv`, and `facts` are for the tasks that follow.
    """

    facts: dict[str, Any] = {}
    values: dict[str, bool | int | float | str | None] = {}
    notes: list[str] = []
    files: list[str] = []
    section: Section | None = None


class Job(ExitStack):
    """Holds what several tasks need, so that each is computed once, and only if asked for.

    With no `folder`, tasks give their values and write nothing.
    """

    def __init__(
        self,
        source: Input,
        folder: Path | None = None,
        reading: Reading | None = None,
        patient: str | None = None,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        self.source, self.name, self.path = source, input_name(source), input_path(source)
        self.folder, self.patient, self.workers = folder, patient, workers
        self.reading = reading or Reading()
        self.mpp = self.reading.mpp
        # A digest of the slide's files.
        self.content: str | None = None
        self.bags: dict[Origin, Bag] = {}
        # By task: the outcome of each that is done, and what is too large to be stored in one.
        self.outcomes: dict[str, Outcome] = {}
        self.shared: dict[str, Any] = {}
        self._with_icc: Job | None = None

    def with_icc(self) -> Job:
        """Return this job as a model sees it that was trained with colour profiles applied."""
        if self.reading.icc or not isinstance(self.source, Path):
            return self
        if self._with_icc is None:
            reading = self.reading._replace(icc=True)
            twin = Job(self.source, self.folder, reading, self.patient, self.workers)
            twin.content, twin.outcomes, twin.shared = self.content, self.outcomes, self.shared
            self._with_icc = self.enter_context(twin)
        return self._with_icc

    @functools.cached_property
    def reading_key(self) -> str:
        return self.reading.key

    def key(self, task: Task) -> str:
        """Digest everything that affects a task's result on this slide."""
        return cache_key(
            METHOD_VERSION, self.content, self.reading_key, task.slide_key(self), task.key
        )

    @functools.cached_property
    def slide(self) -> Slide:
        if not isinstance(self.source, Path):
            raise SlideError(f"{self.source}: is no picture, and this task needs the slide.")
        return self.enter_context(self.reading.open(self.source))

    @functools.cached_property
    def tissue(self) -> TissueMap:
        return map_tissue(self.slide, workers=self.workers)

    @functools.cached_property
    def picture(self) -> Rgb:
        """The overview at the size of the report's pictures."""
        side_px = max(self.tissue.overview.shape)
        return fit(self.tissue.overview, min(max(side_px, PICTURE_PX // 2), PICTURE_PX))

    def save_overlay(self, path: Path, image: Rgb) -> None:
        """Save a picture that spans the whole slide."""
        resolution = self.slide.resolution
        save_picture(path, image, resolution.x_mpp * self.slide.width_px if resolution else None)


class Task(Protocol):
    """`name` tells tasks apart in a results folder; `key` covers its settings and model.

    `extra_files` are those asked for beyond the usual. A stored result that has more also serves.
    `icc` says whether its model was trained with colour profiles applied, if that is known.
    """

    name: str
    key: str = ""
    extra_files: tuple[str, ...] = ()
    icc: bool | None = None

    def slide_key(self, job: Job) -> object:
        """Return whatever else, from outside the slide's file, affects its result."""
        return None

    def run(self, job: Job) -> Outcome:
        """Raise `SlideError` if the task cannot run on this slide."""


def input_name(source: Input) -> str:
    return slide_name(source) if isinstance(source, Path) else source.name


def input_path(source: Input) -> Path:
    return source if isinstance(source, Path) else source.path
