"""`nuclei.csv` and `nuclei.geojson`, written as nuclei arrive."""

import csv
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from tfpath.cohort.tables import as_cell
from tfpath.files import atomic_file
from tfpath.report.pictures import class_colour
from tfpath.settings import NUCLEI_FILE
from tfpath.slides.slide import Slide
from tfpath.tasks.nuclei.found import Nuclei

TABLE_FILE = NUCLEI_FILE
OUTLINES_FILE = "nuclei.geojson"
COLUMNS = ("x_px", "y_px", "area_um2", "class", "score", "section")


class NucleiWriter:
    """The files appear under their names when `stack` closes without an error."""

    def __init__(self, stack: ExitStack, folder: Path, slide: Slide, classes: list[str]) -> None:
        table, outlines = (
            stack.enter_context(atomic_file(folder / name)) for name in (TABLE_FILE, OUTLINES_FILE)
        )
        self._table = csv.writer(stack.enter_context(table.open("w", encoding="utf-8", newline="")))
        self._table.writerow(COLUMNS)
        self._outlines = stack.enter_context(outlines.open("wb"))
        self._outlines.write(b'{"type":"FeatureCollection","features":[')
        stack.callback(self._outlines.write, b"\n]}\n")
        self._separator = b"\n"
        self._slide = slide
        self._cells = np.array([as_cell(name) for name in classes], object)
        self._properties = [
            {"objectType": "detection", "classification": {"name": name, "color": class_colour(i)}}
            for i, name in enumerate(classes)
        ]

    def write(self, nuclei: Nuclei, sections: NDArray) -> None:
        if not len(nuclei):
            return
        columns = (
            *nuclei.centres_px.round(1).T,
            (nuclei.areas_px * (self._slide.mpp or 0) ** 2).round(1),
            self._cells[nuclei.classes],
            nuclei.scores.astype(float).round(3),
            sections,
        )
        self._table.writerows(zip(*(column.tolist() for column in columns), strict=True))
        rings = (nuclei.outlines_px() - self._slide.source.bounds_offset_px).round(2)
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": polygon},
                "properties": self._properties[index],
            }
            for polygon, index in zip(rings[:, None], nuclei.classes.tolist(), strict=True)
        ]
        text = orjson.dumps(features, option=orjson.OPT_SERIALIZE_NUMPY)
        self._outlines.writelines([self._separator, memoryview(text)[1:-1]])
        self._separator = b",\n"
