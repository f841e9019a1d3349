"""A table of each slide's microns per pixel."""

import math
from collections.abc import Collection

from tfpath.cohort.labels import SLIDE_COLUMNS, match_slides
from tfpath.cohort.tables import number_in, read_table
from tfpath.errors import TableError
from tfpath.files import PathLike

MPP_COLUMNS = ("mpp", "microns_per_pixel", "um_per_px", "µm/px", "um/px")


def read_resolutions(path: PathLike, slides: Collection[str]) -> dict[str, float]:
    """Leave out slides whose cell is blank."""
    table = read_table(path, SLIDE_COLUMNS, MPP_COLUMNS)
    if (column := table.find(MPP_COLUMNS, "the resolution")) is None:
        raise TableError(f"{path}: as --mpp, it needs the columns slide and mpp.")
    found: dict[str, float] = {}
    # No resolution runs to thousands, so here either mark is a decimal one.
    for slide, text in zip(match_slides(table, slides), table.values(column), strict=True):
        if (mpp := number_in(text)) is None:
            raise TableError(f"{path}: its column '{column}' holds '{text}', not a number.")
        if slide and not math.isnan(mpp) and found.setdefault(slide, mpp) != mpp:
            raise TableError(f"{path}: the rows for slide '{slide}' disagree. Keep one of them.")
    return found
