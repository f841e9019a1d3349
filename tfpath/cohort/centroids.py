"""Tables of nuclei's centroids."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfpath.cohort.table_files import TableFile
from tfpath.cohort.tables import read_table
from tfpath.errors import SlideError, TableError
from tfpath.files import cache_key, fingerprint, printable, strip_suffix
from tfpath.settings import NUCLEI_FILE, TABLE_SUFFIXES

POSITION_COLUMNS = {"x": ("x_px", "x"), "y": ("y_px", "y")}
CLASS_COLUMNS = ("class", "classification", "label", "type")


class Centroids(NamedTuple):
    """A row per nucleus. `classes` index `class_names`, and sections count from 1."""

    positions_px: NDArray
    sections: NDArray
    classes: NDArray
    class_names: list[str]


@dataclass(frozen=True)
class CentroidFile(TableFile):
    @property
    def name(self) -> str:
        """Every slide's folder has a file of tfpath's one name."""
        if self.path.name == NUCLEI_FILE:
            return printable(self.path.absolute().parent.name)
        return printable(strip_suffix(self.path.name, TABLE_SUFFIXES) or self.path.name)

    def fingerprint(self) -> str:
        return cache_key(fingerprint(self.path), self.sheets)

    def read(self) -> Centroids:
        try:
            table = read_table(self, POSITION_COLUMNS["x"])
            x_column, y_column = (table.find(names, of) for of, names in POSITION_COLUMNS.items())
            if x_column is None or y_column is None:
                raise TableError(f"{self.path}: needs the columns x_px and y_px.")
            positions_px = np.column_stack([table.numbers(x_column), table.numbers(y_column)])
            numbered = table.find(["section"], "the section")
            sections = table.numbers(numbered) if numbered else np.ones(len(positions_px))
            named = table.find(CLASS_COLUMNS, "the class")
        except TableError as error:
            raise SlideError(str(error)) from None
        if np.isnan(positions_px).any():
            raise SlideError(f"{self.path}: a row has no position. Fill it in, or remove it.")
        if not ((sections >= 0) & (sections < 2**31) & (sections % 1 == 0)).all():
            raise SlideError(f"{self.path}: each section must be a whole number, from 0 up.")
        indices: dict[str, int] = {}
        texts = table.values(named) if named else [""] * len(sections)
        classes = np.array([indices.setdefault(text, len(indices)) for text in texts], int)
        return Centroids(positions_px, sections.astype(int), classes, list(indices))


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_SUFFIXES)
