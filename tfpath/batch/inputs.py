"""From the paths that a user gives to one input per slide."""

from tfpath.cohort.features import bags_in, is_feature_file, without_twins
from tfpath.files import Paths
from tfpath.slides.discovery import check_distinct, find_slides
from tfpath.tasks.job import Input, input_name


def find_inputs(paths: Paths, *, features: bool = False) -> list[Input]:
    """List slides and, with `features`, the bags in feature files."""
    inputs: list[Input] = []
    for file in without_twins(find_slides(paths, otherwise=is_feature_file if features else None)):
        inputs += bags_in(file) if features and is_feature_file(file) else [file]
    check_distinct((input_name(source), source) for source in inputs)
    return inputs
