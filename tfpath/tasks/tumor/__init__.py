"""The tumour bed: the tiles that a model takes for tumour."""

from tfpath.tasks.tumor.task import TumorTask, tumor_probabilities

__all__ = ["TumorTask", "tumor_probabilities"]
