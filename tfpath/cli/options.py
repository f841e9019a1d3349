"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tfpath.settings import DEFAULT_TIMEOUT_S

Slides = Annotated[list[Path], Argument(metavar="SLIDE...", help="Files and folders, in any mix.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The results folder.")]
Mpp = Annotated[
    str | None,
    Option(
        metavar="X|TABLE",
        help="The real microns per pixel: a number, or a table with slide and mpp columns.",
    ),
]
Labels = Annotated[
    Path | None, Option(metavar="TABLE", help="A table that gives each slide's patient.")
]
Patient = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="The table's patient column; 'slide' if each slide is one patient."
    ),
]
Workers = Annotated[int | None, Option(help="Cores to use.", show_default="all")]
Annotations = Annotated[
    list[Path], Argument(metavar="DATA...", help="Folders of images with label images or outlines.")
]
Classes = Annotated[
    str, Option(metavar="NAME,...", help="What the values 1, 2, ... in class masks stand for.")
]
Where = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Only such rows, as in subtype=IDC,ILC; may be repeated."),
]
OwnEncoder = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="The encoder of a grade model that does not carry it."),
]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Further settings.")]
Seed = Annotated[int | None, Option(help="Decides the split and the training.", show_default="0")]
FINDER_HELP = "tfpath, or CLAM's with a preset: clam, clam-tcga or clam-biopsy."
TissueFinder = Annotated[str, Option(metavar="NAME", help=FINDER_HELP)]
TileSize = Annotated[int, Option(help="A tile's side, in pixels.")]
TileMpp = Annotated[float, Option(help="Microns per pixel of a tile.")]
NucleiModels = Annotated[
    list[str] | None,
    Option(metavar="BUNDLE", help="A nuclei model, in place of the starter; and a tumour model."),
]
Models = Annotated[
    list[str] | None, Option(metavar="BUNDLE", help="A trained model; may be repeated.")
]
Tasks = Annotated[
    list[str] | None,
    Option(help="Only some of tissue, focus, density, tumor, nuclei, spatial, grade."),
]
Malignant = Annotated[
    str | None,
    Option(metavar="CLASS", help="The nuclei that spatial features use, or 'all'."),
]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class to predict, against all the others.")
]
Sheet = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="The sheet to read in a workbook; may be repeated."),
]
Runtime = Annotated[
    str, Option(metavar="NAME", help="litert, tensorflow, or auto for TensorFlow with a GPU.")
]
Delegate = Annotated[
    str | None, Option(metavar="LIBRARY", help="A LiteRT delegate; add options as in ,KEY=VALUE.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show the matches, the split and a rough time, and stop.")
]


def reading(
    mpp: Mpp = None,
    roi: Annotated[
        Path | None,
        Option(
            metavar="FILE|FOLDER",
            help="QuPath or Aperio outlines to keep, or with the class Ignore to leave out.",
        ),
    ] = None,
    icc: Annotated[bool, Option("--icc", help="Apply each slide's colour profile.")] = False,
    sheet: Sheet = None,
    workers: Workers = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Give up on a slide that stalls for this long.")
    ] = DEFAULT_TIMEOUT_S,
) -> None:
    """The options of every command that reads slides."""


def running(
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the slides over a Dask cluster.")
    ] = None,
    runtime: Runtime = "auto",
    delegate: Delegate = None,
) -> None:
    """Those of every command that runs a model on slides."""


def patients(labels: Labels = None, patient: Patient = None) -> None:
    """Those that give each slide's patient."""


def taking[F: Callable[..., None]](*groups: Callable[..., None]) -> Callable[[F], F]:
    """Give a command the parameters of `groups`, in place of its `**options`."""

    def extend(command: Any) -> Any:
        found = (p for of in (command, *groups) for p in inspect.signature(of).parameters.values())
        command.__signature__ = inspect.Signature([p for p in found if p.kind != p.VAR_KEYWORD])
        return command

    return extend


slide_options = taking(patients, reading, running)
