"""The options that every verb on slides takes, checked and resolved for each slide."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict

from tfpath.bundle import Bundle
from tfpath.bundle.runtime import Engine
from tfpath.cohort.names import comparable
from tfpath.cohort.resolutions import read_resolutions
from tfpath.cohort.table_files import TableFile, in_sheet
from tfpath.errors import UsageError
from tfpath.files import PathLike, strip_suffix, walk_files
from tfpath.progress import listing, say
from tfpath.settings import DEFAULT_TIMEOUT_S, SLIDE_SUFFIXES
from tfpath.slides.outlines import OUTLINE_SUFFIXES
from tfpath.slides.resolution import number
from tfpath.slides.slide import Reading, check_mpp
from tfpath.workers import Compute


class ReadingOptions(TypedDict, total=False):
    """What every verb that reads slides takes.

    `mpp` is the slides' real microns per pixel, overriding their metadata: one number, or a table
    or mapping by slide. `roi` is a file of outlines to keep or leave out, or a folder of such
    files named as the slides are. `icc` applies each slide's colour profile. `sheet` names the
    sheet to read in a workbook. `workers` is the number of cores to use. A slide that makes no
    progress for `timeout` seconds fails.
    """

    mpp: float | PathLike | Mapping[str, float] | None
    roi: PathLike | None
    icc: bool
    sheet: str | Iterable[str] | None
    workers: int | None
    timeout: float | None


class RunOptions(ReadingOptions, total=False):
    """`scheduler` is the address of a Dask scheduler, whose workers share this file system.

    `runtime` is "litert", "tensorflow", or "auto" for TensorFlow if there is a GPU. `delegate` is
    a LiteRT delegate's library.
    """

    scheduler: str | None
    runtime: str | None
    delegate: str | None


class SlideOptions(RunOptions, total=False):
    """`output` is the results folder; without it nothing is written. `labels` is a table that
    gives each slide's patient, in its usual column or in `patient`.
    """

    output: PathLike | None
    labels: PathLike | None
    patient: str | None


class Setup:
    """A call's options. What can be checked without the slides' names is checked at once."""

    def __init__(self, options: Mapping[str, Any], known: Any = SlideOptions) -> None:
        if unknown := options.keys() - known.__optional_keys__:
            raise UsageError(f"There is no option '{min(unknown)}'.")
        self._mpp, self._roi, self._sheet = map(options.get, ("mpp", "roi", "sheet"))
        self.icc = bool(options.get("icc"))
        if isinstance(self._mpp, str) and (stated := number(self._mpp)) is not None:
            self._mpp = stated
        if not isinstance(self._mpp, str | os.PathLike | Mapping):
            check_mpp(self._mpp)
        timeout_s = DEFAULT_TIMEOUT_S if options.get("timeout") is None else options["timeout"]
        self.compute = Compute(options.get("workers"), timeout_s, options.get("scheduler"))
        self.engine = Engine.of(options.get("runtime"), options.get("delegate"))

    @classmethod
    def taken_from(cls, keywords: dict[str, Any], known: Any = ReadingOptions) -> Setup:
        """Remove these options from a training call's keywords, and leave its settings."""
        names = keywords.keys() & known.__optional_keys__
        return cls({name: keywords.pop(name) for name in names}, known)

    def table[P: PathLike | None](self, path: P) -> P | TableFile:
        return path if path is None else in_sheet(path, self._sheet)

    def icc_as(self, bundle: Bundle | None) -> None:
        """Read slides as a model's training slides were read."""
        if bundle and self.icc and bundle.manifest.icc is False:
            raise UsageError(f"{bundle.path}: was trained on colours as scanned. Leave out --icc.")
        self.icc = self.icc or bool(bundle and bundle.manifest.icc)

    def readings(self, names: Collection[str]) -> dict[str, Reading]:
        resolutions, outlines = self._resolutions(names), self._outlines(names)
        return {
            name: Reading(resolutions.get(name), outlines.get(name), self.icc) for name in names
        }

    def _resolutions(self, names: Collection[str]) -> Mapping[str, float | None]:
        if isinstance(self._mpp, str | os.PathLike):
            if not Path(self._mpp).exists():
                raise UsageError(f"--mpp is '{self._mpp}', which is neither a number nor a table.")
            stated = read_resolutions(in_sheet(self._mpp, self._sheet), names)
        elif isinstance(self._mpp, Mapping):
            stated = dict(self._mpp)
        else:
            return dict.fromkeys(names, self._mpp)
        for name, mpp in stated.items():
            check_mpp(mpp, f"--mpp for {name}")
        if rest := [name for name in names if name not in stated]:
            say(f"Slides not in --mpp, which keep their own: {len(rest):,} ({listing(rest, 3)}).")
        return stated

    def _outlines(self, names: Collection[str]) -> dict[str, Path]:
        if self._roi is None:
            return {}
        if not (path := Path(self._roi)).exists():
            raise UsageError(f"{path}: does not exist.")
        if path.is_file() and len(names) == 1:
            return dict.fromkeys(names, path)
        by_key, found = {comparable(name): name for name in names}, dict[str, Path]()
        for file in walk_files(path) if path.is_dir() else [path]:
            name = by_key.get(comparable(strip_suffix(file.stem, SLIDE_SUFFIXES)))
            is_drawn = file.suffix.lower() in OUTLINE_SUFFIXES
            if name and is_drawn and (other := found.setdefault(name, file)) != file:
                raise UsageError(f"{other} and {file} could each outline {name}. Keep one.")
        if not found:
            raise UsageError(
                f"{path}: outlines none of the slides. Give a folder with a .geojson or .xml file "
                f"for each, such as {next(iter(names))}.geojson."
            )
        if rest := [name for name in names if name not in found]:
            say(f"Slides without outlines, read whole: {len(rest):,} ({listing(rest, 3)}).")
        return found
