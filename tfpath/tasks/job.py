"""One slide on its way through the tasks, and what a task must provide."""

import functools
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from tfpath.cohort.features import Bag, BagFile, Origin
from tfpath.errors import SlideError
from tfpath.files import cache_key, fingerprint
from tfpath.report.content import Section
from tfpath.report.pictures import fit, save_picture
from tfpath.slides.discovery import slide_name
from tfpath.slides.slide import Slide, open_slide
from tfpath.slides.source import Rgb
from tfpath.slides.tissue import METHOD_VERSION, TissueMap, map_tissue

type Input = Path | BagFile


class Outcome(BaseModel):
    """What a task found. `files` are relative to the slide's folder."""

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
        *,
        folder: Path | None = None,
        mpp: float | None = None,
        patient: str | None = None,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        self.source = source
        self.name = input_name(source)
        self.path = source.path if isinstance(source, BagFile) else source
        self.folder = folder
        self.mpp = mpp
        self.patient = patient
        self.workers = workers
        self.bags: dict[Origin, Bag] = {}

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.path)

    def key(self, task: Task) -> str:
        """Digest everything that affects a task's result on this slide."""
        return cache_key(
            METHOD_VERSION,
            self.fingerprint,
            self.mpp,
            self.patient if task.uses_patient else None,
            task.key,
        )

    @functools.cached_property
    def slide(self) -> Slide:
        if isinstance(self.source, BagFile):
            raise SlideError(f"{self.source}: holds features, and this task needs the slide.")
        return self.enter_context(open_slide(self.source, mpp=self.mpp))

    @functools.cached_property
    def tissue(self) -> TissueMap:
        return map_tissue(self.slide, workers=self.workers)

    @functools.cached_property
    def picture(self) -> Rgb:
        """The overview at the size of the report's pictures."""
        return fit(self.tissue.overview)

    def save_overlay(self, path: Path, image: Rgb) -> None:
        """Save a picture that spans the whole slide."""
        resolution = self.slide.resolution
        save_picture(path, image, resolution.x_mpp * self.slide.width_px if resolution else None)


class Task(Protocol):
    """`name` tells tasks apart in a results folder; `key` covers its settings and model.

    `extra_files` are those asked for beyond the usual. A stored result that has more also serves.
    """

    name: str
    key: str = ""
    uses_patient: bool = False
    extra_files: tuple[str, ...] = ()

    def run(self, job: Job) -> Outcome:
        """Raise `SlideError` if the task cannot run on this slide."""


def input_name(source: Input) -> str:
    return source.name if isinstance(source, BagFile) else slide_name(source)
