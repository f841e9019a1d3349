"""From the paths that a user gives to one input per slide."""

from collections.abc import Iterable

from tfpath.cohort.centroids import CentroidFile, is_table
from tfpath.cohort.features import bags_in, is_feature_file, without_twins
from tfpath.cohort.table_files import in_sheet
from tfpath.files import Paths, as_paths
from tfpath.settings import NUCLEI_FILE, OUTPUT_MARKER
from tfpath.slides.discovery import check_distinct, find_slides
from tfpath.tasks.job import Input, input_name


def find_centroids(paths: Paths, sheet: str | Iterable[str] | None = None) -> list[Input]:
    """List slides, and tables of centroids. A results folder gives its slides' tables."""
    inputs: list[Input] = []
    for path in as_paths(paths):
        is_results = (path / OUTPUT_MARKER).exists()
        files = sorted(path.glob(f"*/{NUCLEI_FILE}")) if is_results else []
        files = files or find_slides(path, otherwise=is_table)
        inputs += [
            CentroidFile(file, in_sheet(file, sheet).sheets) if is_table(file) else file
            for file in files
        ]
    check_distinct((input_name(source), source) for source in inputs)
    return list(dict.fromkeys(inputs))


def find_inputs(paths: Paths, *, features: bool = False) -> list[Input]:
    """List slides and, with `features`, the bags in feature files."""
    inputs: list[Input] = []
    for file in without_twins(find_slides(paths, otherwise=is_feature_file if features else None)):
        inputs += bags_in(file) if features and is_feature_file(file) else [file]
    check_distinct((input_name(source), source) for source in inputs)
    return inputs
