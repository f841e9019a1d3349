"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Slides = Annotated[list[Path], Argument(metavar="SLIDE...", help="Files and folders, in any mix.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The results folder.")]
Mpp = Annotated[
    float | None, Option(help="The slides' real microns per pixel, overriding their metadata.")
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
Workers = Annotated[int | None, Option(help="Threads to use.", show_default="one per core")]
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
Malignant = Annotated[
    str | None,
    Option(metavar="CLASS", help="The nuclei that spatial features use, or 'all'."),
]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class to predict, against all the others.")
]
