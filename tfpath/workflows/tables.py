"""Slides' records as the DataFrame that a verb returns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tfpath.batch.folder import ResultsFolder
from tfpath.batch.record import Record
from tfpath.cohort.tables import Cell
from tfpath.progress import console
from tfpath.report.pictures import NOTEBOOK_PX, data_address, fit
from tfpath.slides.image_source import decode_picture

if TYPE_CHECKING:
    from pandas import DataFrame

COUNTS = ("section", "sections", "tiles", "density_class", "nuclei", "nuclei_count")
SHOWN_SLIDES = 6
SHOWN_FILES = {
    "tissue.png": "tissue",
    "attention.png": "attention",
    "tumor.png": "tumour",
    "nuclei-density.jpg": "nuclei",
}


def as_frame(
    rows: list[dict[str, Cell]],
    columns: list[str],
    records: Sequence[Record],
    folder: ResultsFolder | None,
) -> DataFrame:
    import pandas as pd  # Only now, so that its memory is not added to the slides'.

    from tfpath.report.notebook import Results

    table = pd.DataFrame(rows, columns=columns)
    # A failed slide leaves gaps, which would otherwise turn counts and classes into floats.
    kinds = dict.fromkeys(COUNTS, "Int64") | {"tissue_mm2": "float64"}
    results = Results(table.astype({name: kinds[name] for name in columns if name in kinds}))
    if console.is_jupyter:
        results.pictures = dict(
            pair for of in records[:SHOWN_SLIDES] for pair in _pictures(of, folder)
        )
    return results


def _pictures(record: Record, folder: ResultsFolder | None) -> Iterator[tuple[str, str]]:
    for task in record.tasks.values():
        if "picture" in task.facts:
            yield f"{record.slide}: tissue", task.facts["picture"]
        for name in task.files:
            if folder and task.key and name in SHOWN_FILES:
                image = decode_picture((folder.slide_folder(record.slide) / name).read_bytes())
                yield (
                    f"{record.slide}: {SHOWN_FILES[name]}",
                    data_address(fit(image, 2 * NOTEBOOK_PX)),
                )
