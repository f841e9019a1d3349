"""The arrangement of each section's nuclei, and high grade from it."""

from tfpath.tasks.spatial.high_grade import HighGradeTask
from tfpath.tasks.spatial.task import SpatialTask

__all__ = ["HighGradeTask", "SpatialTask"]
