"""Telling when a scanner has finished writing a slide.

Network shares send no notice of changes, and their clocks differ from this machine's. So the
folder is listed again and again, and a slide is ready once its files have long stayed the same.
"""

import time
from dataclasses import dataclass
from pathlib import Path

from tfpath.files import stamp
from tfpath.slides.discovery import slides_in
from tfpath.slides.members import member_files
from tfpath.slides.overview import read_overview
from tfpath.slides.slide import open_slide

# A slide that is quiet but not whole may be a copy that has stalled, and gets this much longer.
PATIENCE = 4


@dataclass
class Arrival:
    """`stamp` is of all the slide's files, as they have been since `since_s`."""

    stamp: str
    since_s: float
    is_done: bool = False
    is_whole: bool | None = None


class Arrivals:
    def __init__(self, folder: Path, settle_s: float) -> None:
        self._folder, self._settle_s = folder, settle_s
        self.slides: dict[Path, Arrival] = {}

    def look(self) -> None:
        """Raise `OSError` if the folder cannot be reached, and forget nothing then."""
        next(self._folder.iterdir(), None)
        found = {}
        for path in slides_in(self._folder):
            try:
                stamped = stamp(*member_files(path))
            except OSError:  # It was renamed or removed just now.
                continue
            known = self.slides.get(path)
            is_same = known and known.stamp == stamped
            found[path] = known if known and is_same else Arrival(stamped, time.monotonic())
        self.slides = found

    @property
    def waiting(self) -> list[Path]:
        return [path for path, arrival in self.slides.items() if not arrival.is_done]

    def quiet(self) -> list[Path]:
        """List the slides that are worth opening now, the longest quiet first."""
        now_s = time.monotonic()
        due = [
            (arrival.since_s, path)
            for path, arrival in self.slides.items()
            if not arrival.is_done
            and now_s - arrival.since_s
            >= self._settle_s * (PATIENCE if arrival.is_whole is False else 1)
        ]
        return [path for _, path in sorted(due)]


def is_whole(path: Path) -> bool:
    with open_slide(path) as slide:
        return read_overview(slide, workers=1).damaged is None
